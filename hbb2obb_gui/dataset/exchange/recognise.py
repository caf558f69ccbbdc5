"""Recognise other tools' files from their first and last bytes."""

import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from hbb2obb_gui.dataset.exchange import dota, kitti, visdrone
from hbb2obb_gui.dataset.exchange.rows import Parse, is_row
from hbb2obb_gui.dataset.folders import glance, is_folder
from hbb2obb_gui.dataset.labels.formats import COCO, LABELME, VOC, is_coco_labels
from hbb2obb_gui.dataset.text import ends_of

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
IN_PLACE = {"coco": COCO, "voc": VOC, "labelme": LABELME}  # These can also be reviewed as they are.
ROW_FORMATS: dict[str, Parse] = {
    "dota": dota.dota_row,
    "kitti": kitti.kitti_row,
    "visdrone": visdrone.visdrone_row,
}
ANNOTATION_SUFFIXES = (".json", ".xml", ".txt", ".dota")  # The last is hbb2obb's.
_SNIFFED_LINES = 6
_GLANCED_FOLDERS, _GLANCED_FILES = 40, 5
_SIGNS = {
    ".json": {"label_studio": rb'"(rectanglelabels|polygonlabels|original_width|total_annotations)"\s*:'},
    ".xml": {"cvat": rb"(?s)<annotations[\s>].*<(image|track|meta)[\s>]"},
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
        for suffix in ANNOTATION_SUFFIXES:
            for name in [name for name in names if name.lower().endswith(suffix)][:_GLANCED_FILES]:
                if kind := sniffed(folder / name):
                    yield kind, folder / name
        # Asking each of 2,000 images whether it is a folder would be slow on a share.
        for name in [name for name in names if not re.search(r"\.[A-Za-z]\w{2,3}$", name)][:_GLANCED_FOLDERS]:
            if is_folder(folder / name):
                (pending.appendleft if name.lower().startswith("annot") else pending.append)(folder / name)


def sniffed(file: Path) -> str | None:
    """The key of the format that a file looks like. A list of a detector's results is of none."""
    if (suffix := file.suffix.lower()) not in ANNOTATION_SUFFIXES:
        return None
    for kind, each in IN_PLACE.items():
        if each.suffix == suffix and each.recognises(file):
            return None if each is COCO and not is_coco_labels(file) else kind
    sample = ends_of(file)
    if suffix in _SIGNS:
        return next((kind for kind, sign in _SIGNS[suffix].items() if re.search(sign, sample)), None)
    lines = sample.decode(errors="replace").splitlines()[:_SNIFFED_LINES]
    return next((kind for line in lines for kind, parse in ROW_FORMATS.items() if is_row(parse, line)), None)
