"""Recognise other tools' files by a look at their ends."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from hbb2obb_gui.dataset.exchange import dota, kitti, visdrone
from hbb2obb_gui.dataset.exchange.rows import Parse, is_row
from hbb2obb_gui.dataset.folders import glance, is_folder
from hbb2obb_gui.dataset.labels.coco_file import looks_like_coco
from hbb2obb_gui.dataset.labels.labelme import LabelmeLabels
from hbb2obb_gui.dataset.labels.voc import VocLabels

FORMAT_NAMES = {
    "coco": "COCO",
    "voc": "Pascal VOC",
    "labelme": "labelme",
    "cvat": "CVAT",
    "label_studio": "Label Studio",
    "dota": "DOTA",
    "kitti": "KITTI",
    "visdrone": "VisDrone",
}
IN_PLACE = ("coco", "voc", "labelme")  # These can also be reviewed as they are.
ROW_FORMATS: dict[str, Parse] = {"dota": dota.parse, "kitti": kitti.parse, "visdrone": visdrone.parse}
SUFFIXES = (".json", ".xml", ".txt", ".dota")  # The last is hbb2obb's.
_SNIFFED_BYTES, _SNIFFED_LINES = 32_768, 6
_GLANCED_FOLDERS, _GLANCED_FILES = 40, 5
# COCO's own download holds these beside instances_*.json, for the same images.
_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_")
_CVAT = re.compile(rb"<annotations[\s>].*<(image|track|meta)[\s>]", re.DOTALL)
_LABEL_STUDIO = re.compile(rb'"(rectanglelabels|polygonlabels|original_width|total_annotations)"\s*:')
_SIGNS: dict[str, dict[str, Callable[[bytes], object]]] = {
    ".json": {
        "coco": looks_like_coco,
        "labelme": LabelmeLabels.SIGN.search,
        "label_studio": _LABEL_STUDIO.search,
    },
    ".xml": {
        "cvat": _CVAT.search,
        "voc": lambda ends: b"<annotations" not in ends and VocLabels.SIGN.search(ends),
    },
}


def foreign_format(path: Path) -> str | None:
    """The name of the format that `path` is or holds."""
    return next((FORMAT_NAMES[kind] for kind, _ in glanced(path)), None)


def glanced(path: Path) -> Iterator[tuple[str, Path]]:
    """Kinds and files of annotations, from a look into a few folders."""
    if not is_folder(path):
        yield from ((kind, path) for kind in [sniffed(path)] if kind)
        return
    pending = deque([path])
    for _ in range(_GLANCED_FOLDERS):
        if not pending:
            break
        folder = pending.popleft()
        names = glance(folder)
        for suffix in SUFFIXES:
            for name in [name for name in names if name.lower().endswith(suffix)][:_GLANCED_FILES]:
                if kind := sniffed(folder / name):
                    yield kind, folder / name
        # Asking each of 2,000 images whether it is a folder would be slow on a share.
        for name in [name for name in names if not re.search(r"\.[A-Za-z]\w{2,3}$", name)][:_GLANCED_FOLDERS]:
            if is_folder(folder / name):
                (pending.appendleft if name.lower().startswith("annot") else pending.append)(folder / name)


def sniffed(file: Path) -> str | None:
    """The key of the format that a file looks like. A list of a detector's results is of none."""
    if (suffix := file.suffix.lower()) not in SUFFIXES:
        return None
    sample = ends_of(file)
    if suffix in _SIGNS:
        kinds = (kind for kind, sign in _SIGNS[suffix].items() if sign(sample))
    else:
        lines = sample.decode(errors="replace").splitlines()[:_SNIFFED_LINES]
        kinds = (kind for line in lines for kind, parse in ROW_FORMATS.items() if is_row(parse, line))
    kind = next(kinds, None)
    return None if kind == "coco" and file.name.startswith(_OTHER_TASKS) else kind


def ends_of(file: Path) -> bytes:
    """Its start and its end, as ASCII even if it is UTF-16. Empty if it can't be read."""
    try:
        if not file.is_file():
            return b""
        with file.open("rb") as stream:
            sample = stream.read(_SNIFFED_BYTES)
            stream.seek(max(stream.tell(), stream.seek(0, os.SEEK_END) - _SNIFFED_BYTES))
            sample += stream.read()
    except OSError:
        return b""
    return sample.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
