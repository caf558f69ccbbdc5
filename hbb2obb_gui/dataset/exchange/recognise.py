"""Recognise COCO and Pascal VOC files by a look at their ends."""

import os
import re
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from hbb2obb_gui.dataset.exchange.file_names import first_split
from hbb2obb_gui.dataset.folders import glance, is_folder

FORMAT_NAMES = {"coco": "COCO", "voc": "Pascal VOC"}
_SUFFIXES = {".json": "coco", ".xml": "voc"}
_SNIFFED_BYTES = 32_768
_GLANCED_FOLDERS, _GLANCED_FILES = 40, 5
_COCO_KEY = re.compile(rb'"(images|annotations|categories)"\s*:\s*\[')
_COCO_FIELD = re.compile(rb'"(file_name|coco_url|category_id)"\s*:')
_UNREAD = {
    "labelme's JSON": rb'"shapes"\s*:\s*\[',
    "Label Studio's JSON": rb'"(rectanglelabels|original_width)"\s*:',
    "CVAT's XML": rb"<annotations>",
    "VisDrone's form": rb"^(-?\d+,){7}\d+,?\s*$",
    "DOTA's form": rb"^([-\d.]+ ){8}[A-Za-z][\w-]* \d\s*$",
    "KITTI's form": rb"^[A-Za-z_]+( [-\d.]+){14,15}\s*$",
}
_VOC_START = re.compile(rb"<annotation[\s>/]|<!DOCTYPE\s+annotation")


def foreign_format(path: Path) -> str | None:
    """Gives "COCO" or "Pascal VOC" if `path` is or holds such files. It looks into a few folders only."""
    if not is_folder(path):
        return FORMAT_NAMES.get(sniffed(path) or "")
    pending = deque([path])
    for _ in range(_GLANCED_FOLDERS):
        if not pending:
            break
        folder = pending.popleft()
        names = glance(folder)
        for name in [name for name in names if name.lower().endswith(tuple(_SUFFIXES))][:_GLANCED_FILES]:
            if kind := sniffed(folder / name):
                return FORMAT_NAMES[kind]
        # Asking each of 2,000 images whether it is a folder would be slow on a share.
        for name in [name for name in names if not re.search(r"\.[A-Za-z]\w{2,3}$", name)][:_GLANCED_FOLDERS]:
            if is_folder(folder / name):
                (pending.appendleft if name.lower().startswith("annot") else pending.append)(folder / name)
    return None


def format_by_suffix(file: Path) -> str | None:
    return _SUFFIXES.get(file.suffix.lower())


def sniffed(file: Path) -> str | None:
    """Gives "coco" or "voc" for a file that looks like one. A list of a detector's results is neither."""
    if (kind := format_by_suffix(file)) is None:
        return None
    sample = ends_of(file)
    if kind == "voc":
        return kind if _VOC_START.search(sample) and b"<annotations" not in sample else None
    return (
        kind if sample.startswith(b"{") and _COCO_KEY.search(sample) and _COCO_FIELD.search(sample) else None
    )


def unread_format(file: Path) -> str | None:
    sample = ends_of(file)
    return next((name for name, sign in _UNREAD.items() if re.search(sign, sample, re.MULTILINE)), None)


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


def split_of_file(file: Path, image_folders: Sequence[str] = ()) -> str:
    """By the file's name (`instances_val2017.json`), else its image's folders, else its own (`valid/`)."""
    words = re.findall(r"[a-z]+", file.stem.lower().replace("trainval", "train"))
    return first_split([*words, *image_folders, file.parent.name])
