"""The formats that are reviewed in place, and how their files are recognised."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.labels.coco import CocoLabels
from hbb2obb_gui.dataset.labels.coco_file import looks_like_coco
from hbb2obb_gui.dataset.labels.labelme import LabelmeLabels
from hbb2obb_gui.dataset.labels.named import NamedLabels, Source
from hbb2obb_gui.dataset.labels.sample import is_annotation_file
from hbb2obb_gui.dataset.labels.voc import VocLabels
from hbb2obb_gui.dataset.labels.yolo import read_label_bytes
from hbb2obb_gui.dataset.text import ends_of

ORIENTED_FOLDER = "labels_obb"
LABEL_FOLDERS = ("labels_hbb", "labels", ORIENTED_FOLDER)
ANNOTATION_FOLDERS = ("annotations", "annotation", "xml", "xmls", "json", "jsons")
# COCO's own download holds these beside instances_*.json, for the same images.
_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")


class Format(NamedTuple):
    title: str
    suffix: str
    folders: tuple[str, ...]  # Where its files usually are, by precedence.
    labels: type[NamedLabels] | None = None  # None for YOLO text, whose classes are numbers.
    sign: bytes = b""  # A pattern that is found near the start or the end of each file.
    names: bytes = b""  # A pattern that finds every class name in a file, and perhaps more.

    def has_suffix(self, name: str) -> bool:
        return name[-len(self.suffix) :].lower() == self.suffix

    def recognises(self, path: Path, *, or_empty: bool = False) -> bool:
        if self.labels is None:
            return is_annotation_file(path, or_empty=or_empty)
        ends = ends_of(path)
        if self.labels is CocoLabels:
            return looks_like_coco(ends)
        return bool(re.search(self.sign, ends)) and b"<annotations>" not in ends  # That is CVAT's.

    def names_in(self, paths: Iterable[Path], codec: str | None) -> set[str]:
        """The files' class names. For speed, only a file that seems to have a new one is parsed."""
        assert self.labels
        names, spellings, finder = set[str](), set[bytes](), re.compile(self.names)
        for path in paths:
            with contextlib.suppress(InputError):  # It is reported with its image.
                content = read_label_bytes(path) or b""
                if not (found := set(finder.findall(content)) - {b""}) or not found <= spellings:
                    own = set(self.labels(content, Source(path.name, codec)).names)
                    names |= own
                    spellings |= found if len(found) == len(own) else set()
        return names


YOLO = Format("YOLO text", ".txt", LABEL_FOLDERS)
_ELSEWHERE = (*ANNOTATION_FOLDERS, *LABEL_FOLDERS)
VOC = Format(
    "Pascal VOC",
    ".xml",
    _ELSEWHERE,
    VocLabels,
    rb"<annotation[\s>/]|<!DOCTYPE\s+annotation\b",
    rb"(?s)<(?:owner|part|attributes)>.*?</(?:owner|part|attributes)>|<name[^>]*>(<!.*?]]|[^<]*)",
)
LABELME = Format(
    "labelme",
    ".json",
    _ELSEWHERE,
    LabelmeLabels,
    rb'"shapes"\s*:\s*\[|"shape_type"',
    rb'"label"\s*:\s*("(?:[^"\\]|\\.)*"|\w+)',
)
COCO = Format("COCO", ".json", ANNOTATION_FOLDERS, CocoLabels)
ONE_FILE_AN_IMAGE = (YOLO, VOC, LABELME)  # By precedence. COCO comes after them.


def is_coco_labels(path: Path) -> bool:
    """For a file that the user didn't name. One with scores is a detector's, unless its path denies it."""
    if path.name.startswith(_OTHER_TASKS) or not COCO.recognises(path):
        return False
    is_so_called = re.search("annotation|instances", f"{path.parent.name}/{path.name}", re.IGNORECASE)
    return bool(is_so_called) or b'"score"' not in ends_of(path)
