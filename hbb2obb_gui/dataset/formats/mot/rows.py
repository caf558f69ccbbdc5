"""MOT's rows: frame, id, left, top, width, height and a flag; then perhaps a class and a visibility."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.folders import bare_name
from hbb2obb_gui.dataset.formats.annotation import IS_CROWD, TRACK
from hbb2obb_gui.dataset.formats.columns import BoxForm
from hbb2obb_gui.dataset.formats.numbers import number
from hbb2obb_gui.dataset.formats.records import NO_CLASSES, ONLY_CLASS, SCORE, Record
from hbb2obb_gui.dataset.formats.rows import VisDrone

FRAME, ID, LEFT, FLAG, CLASS = 0, 1, 2, 6, 7  # Columns.
VISIBILITY = "visibility"
NEW_OBJECT = Record(ONLY_CLASS, ["0.0"] * 4, [BoxForm.LEFT_TOP.name], {TRACK: "1"}, None)
_CHALLENGE_NAMES = (
    *("pedestrian", "person on vehicle", "car", "bicycle", "motorbike", "non motorized vehicle"),
    *("static person", "distractor", "occluder", "occluder on the ground", "occluder full", "reflection"),
    "crowd",
)
# MOTChallenge neither rewards nor penalises a tracker for following these.
_DISTRACTORS = {1, 5, 6, 7, 11}
_DISTRACTOR_NAMES = {bare_name(_CHALLENGE_NAMES[each]) for each in _DISTRACTORS}
_CHALLENGE = re.compile(r"MOT\d\d-\d\d")


class Cells:
    """Cuts rows as `example` is cut: at commas, semicolons or white space."""

    def __init__(self, example: str) -> None:
        delimiter = next((each for each in ";\t," if example.count(each) > 4), None)
        self.point = "," if delimiter in (";", "\t") and "," in example else "."
        pattern = delimiter or r"(?<=\S)[ \t]+(?=\S)"
        self._between = re.compile(f'({pattern}(?=(?:[^"]*"[^"]*")*+[^"]*$))')
        self._delimiter = delimiter

    def of(self, row: str) -> list[str]:
        if '"' not in row and " " not in row and self._delimiter == ",":  # The quick way.
            cells = row.rstrip().split(",")
        else:
            cells = [
                each.strip('"\ufeff \t\r\n').replace(",", ".") for each in self._between.split(row[:500])[::2]
            ]
        return cells if cells[-1] else cells[:-1]

    def changed(self, row: str, values: Mapping[int, str]) -> str:
        pieces, old = self._between.split(row), self.of(row)
        for at, value in values.items():
            if at < len(old) and value != old[at]:
                point = "," if "," in pieces[2 * at] else self.point
                pieces[2 * at] = re.sub(r'[^\s"]+|^$', value.replace(".", point), pieces[2 * at], count=1)
        return "".join(pieces)


class Dialect:
    """What a file's rows mean after the box, as they show between them. `names` are those of a names file."""

    def __init__(self, rows: Iterable[Sequence[str]], names: Mapping[int, str], path: Path) -> None:
        ends = Counter(tuple(row[FLAG:10]) if len(row) != 9 else (*row[FLAG:8], "") for row in rows)
        flags = {number(end[0]) for end in ends if end}
        classes = {number(end[1]) for end in ends if len(end) > 1} - {-1}
        is_long = any(len(end) > 3 for end in ends)
        # With ten fields, the last three are usually a place in the world.
        self.has_classes = not ends or (
            all(each % 1 == 0 and 0 <= each < 10_000 for each in classes)
            and bool(classes - ({0} if is_long else set()))
        )
        self.is_scored = not flags <= {-1, 0, 1}
        self.is_visdrone = (
            self.has_classes
            and is_long
            and path.stem != "gt"
            and all(set(end[2:]) <= set("012") for end in ends)
        )
        # By column. A line has them too, so that a deleted row can come back whole.
        self._further = {at: f"field {at + 1}" for at in range(CLASS + self.has_classes, 10)}
        self._further |= {} if is_long else {CLASS + 1: VISIBILITY}
        self.first_class = 0 if self.has_classes and 0 in classes and not self.is_visdrone else 1
        counted = {self._class_id(end[1:2]) for end in ends if not end or number(end[0]) != 0}
        every = {self._class_id(end[1:2]) for end in ends} | {0}
        has_distractors = (every - counted) & _DISTRACTORS or {0} < counted <= {0, *_DISTRACTORS} - {1}
        is_challenge = every == {0} or (
            self.first_class == 1
            and max(every) < len(_CHALLENGE_NAMES)
            and (has_distractors or _CHALLENGE.search("/".join(path.parts[-3:])))
        )
        if not names and self.is_visdrone:
            names = dict(enumerate((*VisDrone.usual_names, "others")))
        elif not names and is_challenge:
            names = {each: _CHALLENGE_NAMES[each] for each in sorted(every)}
        self.names, self.class_ids = dict(names), sorted(every)
        self._ignored = {key for key in _DISTRACTORS if bare_name(names.get(key, "")) in _DISTRACTOR_NAMES}

    def record(self, cells: Sequence[str], *, scored: bool = False) -> Record:
        flag, stated = "".join(cells[FLAG : FLAG + 1]), cells[CLASS : CLASS + 1]
        class_id, fields = self._class_id(stated), {TRACK: "".join(cells[ID : ID + 1])}
        fields |= {key: cells[at] for at, key in self._further.items() if at < len(cells)}
        if scored:
            fields[SCORE] = flag
        elif number(flag) == 0 or class_id in self._ignored or (self.is_visdrone and list(stated) == ["0"]):
            fields[IS_CROWD] = "1"
        numbers = [*cells[LEFT:FLAG], *[""] * 4][:4]
        if not scored and number(flag) > 1:  # A stray comma has shifted its cells.
            numbers[0] = ""
        return Record(str(class_id) if self.has_classes else None, numbers, NEW_OBJECT.forms, fields, {})

    def changes(self, old: Record | None, new: Record) -> dict[int, str]:
        """By column."""
        values = {ID: new.fields.get(TRACK, "-1")} | dict(enumerate(new.numbers, LEFT))
        values |= {at: new.fields[key] for at, key in self._further.items() if key in new.fields}
        if not self.has_classes and new.name not in (None, ONLY_CLASS):
            raise InputError(NO_CLASSES)
        if self.has_classes and (not old or old.name != new.name):
            values[CLASS] = str(int(new.name or ONLY_CLASS) + self.first_class)
        if IS_CROWD in new.fields and not old:
            values[FLAG] = "0"
        return values

    def new_end(self, example: Sequence[str]) -> dict[int, str]:
        """What follows a new box: it counts, is wholly visible, and has no known place in the world."""
        others = "0" if self.is_visdrone else "1" if self.has_classes and len(example) == 9 else "-1"
        end = {at: "-1" if number(example[at]) == -1 else others for at in range(CLASS, len(example))}
        return end | {FLAG: "1"}

    def _class_id(self, stated: Sequence[str]) -> int:
        value = number(stated[0]) if stated and self.has_classes else math.nan
        return int(value) - self.first_class if value >= self.first_class else 0
