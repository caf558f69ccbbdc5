"""Write detections as the folder that `--predictions` reads, and never over anything else."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path

from hbb2obb_gui.core.boxes import Box, Boxes, Form
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.files import write_atomically
from hbb2obb_gui.core.messages import Message, Option, Place, remedy
from hbb2obb_gui.core.paths import APP_NAME
from hbb2obb_gui.dataset.discovery.roots import absolute
from hbb2obb_gui.dataset.folders import fold, walk
from hbb2obb_gui.dataset.formats.base import LABEL_FOLDERS
from hbb2obb_gui.dataset.formats.yolo.notation import Notation
from hbb2obb_gui.dataset.formats.yolo.sample import is_annotation_file
from hbb2obb_gui.dataset.labels.interface import Units
from hbb2obb_gui.dataset.names.choice import is_names_file, yaml_lines
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.store.settings import HBB_DIR

_NAMES_FILE = "classes.yaml"
_SIGNATURE = f"# The classes of these detections, written by {APP_NAME} detect.".encode()
_OUR_LINE = re.compile(rb"\s*(?:(?:\S+\s+){5}\S+|(?:\S+ ){7,}[01]\.[0-9]{4})?\s*")  # Blank, a box or a shape.
_SEARCHED_FOLDERS = 2_000
_ELSEWHERE = remedy("Give {} a new or empty folder.", Option("out", command="detect"))


class PredictionFolder:
    """The first line of its names file marks it as ours. Several processes may fill it at once."""

    def __init__(self, review: Review, folder: Path) -> None:
        """Raises InputError where the folder is somebody else's. Writes nothing."""
        self._review, self._dataset, self.path = review, review.dataset, absolute(folder)
        self._shared: dict[str, list[str]] = {}
        if os.path.lexists(self.path) and not self.path.is_dir():
            raise InputError(f"{self.path} is not a folder.", _ELSEWHERE)
        if self._is_for_labels():
            raise InputError(f"{self.path} is a place for the hand-drawn labels.", _ELSEWHERE)
        # In this order: another shard signs the folder before it writes its first file.
        if (found := self._first_data_file()) and not self._is_signed():
            raise InputError(f"{self.path} holds {found}, which detect didn't write.", _ELSEWHERE)

    def begin(self, images: Iterable[str]) -> None:
        """Write the names file. `images` are those of every shard, to find any that would share a file."""
        by_file = defaultdict(list)
        for image in images:
            by_file[self._dataset.mirrored(image)].append(image)
        self._shared = {file: sharing for file, sharing in by_file.items() if len(sharing) > 1}
        lines = (f"{line}\n" for line in yaml_lines(self._names()))
        write_atomically(self.path / _NAMES_FILE, _SIGNATURE + b"\n" + "".join(lines).encode())

    def write(self, image: str, found: Boxes) -> Message | None:
        file = self._dataset.mirrored(image)
        if sharing := self._shared.get(file):
            return Message(
                f"{file} would stand for {' and '.join(sharing)}. Rename one of them.", Place(image)
            )
        path, content = self.path / file, "".join(map(_line, found)).encode()
        old = path.read_bytes() if path.is_file() else None
        if old == content:
            return None
        if path.is_symlink() or not all(map(_OUR_LINE.fullmatch, (old or b"").splitlines())):
            return Message("detect didn't write this file, so it stays. Move it away.", Place(str(path)))
        write_atomically(path, content, durable=False)
        return None

    def _names(self) -> dict[int, str]:
        """Only the classes that the detector can give, so that the others stay unchecked."""
        review, ours = self._review, self._dataset.names.by_id
        mapping = review.comparer.classes.mapping or {}
        if not ours and review.comparer.source:
            ours = {
                mapping[each]: name for each, name in review.comparer.source.names.items() if each in mapping
            }
        ids = sorted(set(mapping.values()))
        # Numbers for names make the reader go by the ids, as it must where a name is absent or repeated.
        by_name = all(each in ours for each in ids) and len(set(ours.values())) == len(ours)
        return {each: ours[each] if by_name else str(each) for each in ids}

    def _is_for_labels(self) -> bool:
        dataset, real = self._dataset, self.path.resolve()
        chosen = HBB_DIR.get(self._review.store)
        # A new `labels_hbb` in the dataset would take the place of its `labels`.
        would_be_read = fold(real.name) in LABEL_FOLDERS and real.parent == dataset.root.resolve()
        was_reviewed = chosen not in ("", ".") and real.is_relative_to((dataset.root / chosen).resolve())
        return would_be_read or was_reviewed or dataset.holds_labels(self.path)

    def _first_data_file(self) -> str | None:
        for folder, listing in islice(walk(self.path), _SEARCHED_FOLDERS):
            names = filter(is_names_file, (*listing.others, *listing.texts))
            boxes = (name for name in listing.texts if is_annotation_file(folder / name, or_empty=True))
            if found := next(iter(listing.images), None) or next(boxes, None) or next(names, None):
                return (folder / found).relative_to(self.path).as_posix()
        return None

    def _is_signed(self) -> bool:
        names = self.path / _NAMES_FILE
        return names.is_file() and names.read_bytes().startswith(_SIGNATURE)


def _line(box: Box) -> str:
    if box.outline and box.form is Form.POLYGON and len(box.outline.points) == 4:
        closed = (*box.outline.points, box.outline.points[0])  # Four points would be read as an oriented box.
        box = box._replace(outline=replace(box.outline, points=closed))
    return Notation.usual(Units.PIXELS).row(box, scored=True) + "\n"
