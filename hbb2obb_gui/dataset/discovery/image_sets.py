"""The splits that lists in `ImageSets` give, as in VOC and KITTI."""

from pathlib import Path

from hbb2obb_gui.dataset.folders import Folders, fold
from hbb2obb_gui.dataset.text import MAX_LABEL_BYTES, decode, path_parts, read_bytes

# By precedence. KITTI's lists are in no subfolder, and `Unlabelled` is our own.
_FOLDERS = (("Main",), ("Unlabelled",), ())
_SPLIT_OF_LIST = {"train": "train", "val": "val", "test": "test", "valid": "val", "trainval": "train"}


def listed_splits(home: Path, folders: Folders, codec: str | None) -> dict[str, str]:
    """By folded image stem, from the lists in `home/ImageSets`."""
    splits: dict[str, str] = {}
    for inner in _FOLDERS if folders.child(home, "ImageSets") else ():
        for name, split in _SPLIT_OF_LIST.items():
            path = folders.descend(home, ("ImageSets", *inner)) / f"{name}.txt"
            content = read_bytes(path, MAX_LABEL_BYTES, "a list of images") or b""
            for line in filter(None, map(str.strip, decode(content, str(path), codec)[0].splitlines())):
                splits.setdefault(fold(path_parts(line)[-1]), split)
    return splits
