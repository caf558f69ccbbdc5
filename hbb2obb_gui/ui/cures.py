"""Reword a message for the window: where it names a command-line option, it gets a button instead.

Whole phrases are replaced, never a bare option, so a file called `a--fast.jpg` keeps its name.
`tests/window/test_cures.py` fails for a message of the package that has no phrase here.
"""

import re
from typing import NamedTuple

# The commands that can cure something, with the text of their buttons.
CURE_BUTTONS = {
    "open": "Open a dataset…",
    "collect": "Collect annotators' work…",
    "dataset_options": "Dataset options…",
    "restore": "Restore the dataset…",
    "import": "Import it…",
    "export": "Export…",
    "merge": "Merge datasets…",
    "remap": "Remap classes…",
    "model": "Model and settings…",
    "class_map": "Class map…",
    "learn": "Learn from these labels…",
    "orient": "Make oriented boxes…",
}

# By the commands that cure it: a phrase of a message, and what the window says in its place.
# A phrase that ends in "…" takes the rest of its line with it.
PHRASES: dict[tuple[str, ...], dict[str, str]] = {
    ("open",): {
        "Name the one to use with --hbb_dir": "Open it with the one to use, and merge from there",
        "was reviewed with --hbb_dir ": "was reviewed with the label folder ",
        "or name its names file with --map_path": "or open it once with its names file in Dataset options",
        "Take that back with `restore`": "Open that folder, and take it back with File → Restore the dataset",
    },
    ("collect",): {
        "Name a folder that `split` made": "Choose a folder that the split made",
        "the folder that `split` wrote": "the folder that the split wrote",
    },
    ("dataset_options",): {
        "Name its own file with --hbb_dir": "Choose its own COCO file as the labels",
        "Pass it as --hbb_dir to review it": "To review it, choose it as the labels",
        "--hbb_dir must name a folder of labels or": "The labels must be a folder or",
        ": pass it as --hbb_dir": ", which you can choose as the labels",
        "Does it need --hbb_dir?": "Are its labels in another folder?",
        "To use it, give it again as --hbb_dir": "To use it, choose it again as the labels",
        "To use it, give it again as --map_path": "To use it, choose it again as the names file",
        "See --hbb_dir": "To restore them, choose that folder as the labels",
        "Run again with the --hbb_dir and --map_path that": "Choose the labels and the names file that",
        "run again with the --hbb_dir and --map_path that": "choose the labels and the names file that",
        "Collect it with --hbb_dir ": "Collect it while reviewing the labels in ",
        "Collect it with no --hbb_dir": "Collect it while reviewing the dataset's usual labels",
        "Pass --map_path to use another file": "You can choose another names file",
        "ids are shown. Pass --map_path": "ids are shown. Choose the right names file",
        "if it is misread, pass --units": "if it is misread, set the units",
        "look wrong, pass --encoding.": "look wrong, choose another encoding.",
        "--ignore_classes names ": "The classes to ignore include ",
        "The remembered --ignore_classes doesn't follow. Give it again": (
            "The classes to ignore are not renumbered. Set them again afterwards, in Dataset options"
        ),
        "--model and --predictions each give the detections. Name only one of them": (
            "A model and predictions were both named. To open it with the model, clear “Predictions”"
        ),
        "the images, and review with --predictions": "the images. Then this one can be its predictions",
        "its data.yaml or one image, or see --help": "its data.yaml or one image",
    },
    ("dataset_options", "orient"): {
        "Give another --out, or the upright boxes' folder as --hbb_dir": (
            "Write into another folder, or choose the upright boxes' folder as the labels"
        ),
        "Give that as --hbb_dir, or give another --out": "Choose those as the labels, or write elsewhere",
    },
    ("import", "dataset_options"): {
        "or pass another folder as --hbb_dir": "or choose another folder as the labels",
    },
    ("restore",): {"Take that back (see `restore --list`)": "Restore the dataset to before that"},
    ("import",): {
        "not YOLO's: run `hbb2obb-review import` on ": "not YOLO's. To review them, import ",
        "annotations: run `hbb2obb-review import` on it": "annotations. To review them, import it",
        "Unpack it, or choose with --format": "Unpack it, or choose its format",
        "Choose with --format, or name": "Choose a format, or name",
        "annotations, which --format can choose": "annotations. To import those, choose that format",
        "Name the right images folder with --images": "Choose the right folder under “Images”",
        "--images must name the folder of the images": "“Images” must be the folder of the images",
        "Name the images' folder with --images": "Choose their folder under “Images”",
        "their subfolders with --images": "their subfolders under “Images”",
        "if names look wrong, pass --encoding": "if names look wrong, choose another encoding",
        "Before training, drop them: hbb2obb-review remap …": (
            "Before training, open the result and delete them in Edit → Remap classes."
        ),
    },
    ("export",): {"; `export --format yolo` gives": "; an export as YOLO gives"},
    ("merge",): {
        "or use --prefix to start": "or tick “Prefix” to start",
        "To keep theirs, use --keep_order": "To keep theirs, tick “Order”",
        "To join them: --rename …": "To join them, enter OLD=NEW under “Renames”.",
    },
    ("remap",): {"Renumber it with `hbb2obb-review remap`": "Give that class a lower id"},
    ("class_map",): {
        "beside it, or pass --class_map": "beside it, or pair the classes yourself",
        "To say otherwise, pass --class_map": "If that is wrong, pair the classes yourself",
        "If that is wrong, give --class_map": "If that is wrong, pair the classes yourself",
        "numbered differently, give --class_map": "numbered differently, pair them yourself",
    },
    ("model", "class_map"): {
        "Try its training size (--imgsz), tiles for small objects (--tile), or --class_map": (
            "Try the image size that it was trained at, tiles for small objects, or a class map"
        ),
    },
    ("model",): {
        "If it knows only some classes, give --classes": "If it knows only some classes, list them",
        "Try a smaller --imgsz, --tile, or": "Try a smaller image size, tiles, or",
        "To use them, give them with --model_kwargs": "To use them, enter them under “More arguments”",
        "To use it, give it again as --models_dir": "To use it, choose it again under “Download into”",
        "Raise --max_det": "Raise “Most detections”",
        "Try --device cpu": "Try “cpu” as the device",
        "so they need --trust_model": "so they load only if you tick “Trust this file”",
        "where it came from, pass --trust_model": "where it came from, tick “Trust this file”",
        "Run its detect.py with --save-txt --save-conf, and pass the output with --predictions": (
            "Have its detect.py save text files with confidences, and choose those as ready-made predictions"
        ),
        "and pass its output with --predictions": "and choose its output as ready-made predictions",
        "or name a weights file with --model": "or choose a weights file",
        "Name a weights file with --model": "Choose a weights file",
        "Check --model; a private": "Check its name; a private",
        ". Check --model.": ". Check the link.",
        "Download it, or name one with --model": "Download it, or choose another",
        "For a YOLO in it, use --model ": "For a YOLO in it, name the model as ",
        "--model takes a weights file": "A model is a weights file",
        "Name another folder with --models_dir": "Choose another folder under “Download into”",
        "then run `hf auth login` or set HF_TOKEN": "then start this program with HF_TOKEN set to your token",
        "--conf must be between": "The confidence must be between",
        "--iou must be between": "The NMS IoU must be between",
        "--imgsz must be a number": "The image size must be a number",
        "--max_det must be 1": "“Most detections” must be 1",
        "--tile must be ": "A tile must be ",
        "--tile_overlap is a share": "The tiles' overlap is a share",
        "--runtime must be one of": "The runtime must be one of",
        "--runtime openvino is ignored": "The choice of OpenVINO is ignored",
        "--fast is ignored": "Fast mode is ignored",
        "--fast kept ": "Fast mode kept ",
        "--fast couldn't be checked": "Fast mode couldn't be checked",
        "Calibrating --fast on": "Calibrating fast mode on",
        "with torch, and without --fast": "with torch, and without fast mode",
        "full precision, without --fast": "full precision, without fast mode",
        "leave --fast out for": "turn fast mode off for",
    },
    ("learn", "model"): {
        "Learn again, or name a --model": "Learn again, or choose a model",
        "Name a detector with --model, make one with `learn`, or do without: --model none": (
            "Choose a detector, learn one, or do without"
        ),
    },
    ("learn",): {
        "Give --model the .pt file": "Start from the .pt file",
        "Give --device cpu, mps or": "The device can be cpu, mps or",
        "Try fewer --folds, a smaller --imgsz or a smaller --model": (
            "Try fewer folds, a smaller image size, or a smaller model to start from"
        ),
        "try fewer --folds or a smaller --imgsz": "try fewer folds or a smaller image size",
        "Try another --model, or another --imgsz": "Start from another model, or try another image size",
        "Give more --minutes": "For a better model, stop it and start again with more time",
        "Give it more --minutes, more labelled images, or a pretrained --model": (
            "Give it more time, more labelled images, or a pretrained model to start from"
        ),
    },
    ("orient",): {
        "Run `hbb2obb-review orient` again": "Make the oriented boxes again",
        "Give another --out.": "Write into another folder.",
        "--sam_model takes a SAM": "It has to be a SAM",
        "or run `orient --sam_model FOLDER` once": "or choose a folder that holds it",
    },
    (): {
        " --appearance downloads it.": "",  # Its banner has the button, which names the download.
        "unless you give --unlabelled": "unless you tick “Unlabelled images too”",  # The dialog has the box.
    },
}

_REWORDED = {old: (new, cures) for cures, phrases in PHRASES.items() for old, new in phrases.items()}
_PATTERN = "|".join(f"({re.escape(old).replace('…', '.*')})" for old in _REWORDED)  # Compiled at first use.


class Worded(NamedTuple):
    text: str
    cures: tuple[str, ...] = ()  # Keys of CURE_BUTTONS.


def for_window(message: str) -> Worded:
    if "--" not in message and "`" not in message:  # Most are so, and a list may have thousands.
        return Worded(message)
    replacements, cures = list(_REWORDED.values()), list[str]()

    def reword(found: re.Match[str]) -> str:
        assert found.lastindex
        text, commands = replacements[found.lastindex - 1]
        cures.extend(commands)
        return text

    text = re.sub(_PATTERN, reword, message)
    return Worded(text, tuple(dict.fromkeys(cures)))
