"""What a bounded sample of label files says about all of them."""

import contextlib
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from hbb2obb_gui.core.boxes import Form
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Command, Option, advice
from hbb2obb_gui.core.words import listed
from hbb2obb_gui.dataset.formats.columns import Columns
from hbb2obb_gui.dataset.formats.yolo.grammar import LONGEST_LINE, UNREAD, RowKind, line_fields, number_in
from hbb2obb_gui.dataset.formats.yolo.labels import NewFileStyle, YoloLabels, parse_labels
from hbb2obb_gui.dataset.formats.yolo.notation import SCORE_DECIMALS, Notation
from hbb2obb_gui.dataset.formats.yolo.order import class_first, read_row
from hbb2obb_gui.dataset.formats.yolo.shapes import UNSTATED, Task
from hbb2obb_gui.dataset.labels.interface import Units

SAMPLED_FILES = 100
_SAMPLED_BYTES = 4096
_SAMPLED_LINES = 4


class WantedStyle(NamedTuple):
    """The options that override what the files show."""

    units: Units | None = None
    normalize: bool = False
    precision: int | None = None
    codec: str | None = None
    columns: Columns | None = None


class LabelSample(Struct):
    stated: Task = UNSTATED
    has_sixth_field: bool = False  # The "sixth" is the field after the shape, whatever its place.
    sixth_is_other: bool = False  # It is no score, but perhaps a track id.
    shapes: Counter[RowKind] = field(default_factory=Counter)  # BOX is a file with boxes of any form.
    tasks: Counter[Task] = field(default_factory=Counter)
    units: Counter[Units] = field(default_factory=Counter)
    line_ends: Counter[str] = field(default_factory=Counter)
    mixed: list[str] = []  # The files with plain boxes among other shapes.
    box_lines: dict[Units, list[str]] = {}
    files: dict[Path, YoloLabels] = {}  # The start of each.

    @classmethod
    def of(cls, paths: Iterable[Path], stated: Task = UNSTATED, in_percent: bool = False) -> "LabelSample":
        sample, style = cls(stated), NewFileStyle(Units.PERCENT if in_percent else Units.PIXELS, task=stated)
        for path in islice(paths, SAMPLED_FILES):
            try:
                labels = parse_labels(_start_of(path), path.name, style)
            except (OSError, InputError):
                continue  # It is reported when its image is opened.
            sample.files[path] = labels
            first = labels.box_lines[:_SAMPLED_LINES]
            boxes = [class_first(labels.lines[index], stated.columns) for index in first]
            if boxes:
                sample.shapes[RowKind.BOX] += 1
                sample.tasks[labels.task] += 1
                outlines = labels.boxes((1, 1)).outlines
                if outlines is not None and not all(outlines):
                    sample.mixed.append(path.name)
                sample.has_sixth_field |= labels.units not in sample.units and labels.unread_fields() > 0
                sample.sixth_is_other |= labels.first_odd_sixth is not None
                sample.units[labels.units] += 1
                sample.line_ends[labels.line_end] += len(labels.lines) > 1
                sample.box_lines.setdefault(labels.units, []).extend(boxes)
            else:
                sample.shapes.update(
                    {read_row(line, stated.columns).kind for line in labels.lines[:_SAMPLED_LINES]}
                )
        return sample

    @property
    def holds_annotations(self) -> bool:
        return any(self.shapes[shape] for shape in (RowKind.BOX, RowKind.POINTS, RowKind.DOTA))

    @property
    def task(self) -> Task:
        """The task of most files. Among polygons, a file with only four-point ones seems oriented."""
        tasks = self.tasks.copy()
        if 4 * tasks[Task(Form.POLYGON)] >= tasks[Task(Form.ORIENTED)]:
            tasks[Task(Form.POLYGON)] += tasks.pop(Task(Form.ORIENTED), 0)
        usual = max(+tasks, key=tasks.__getitem__, default=self.stated)
        if self.stated.columns or (self.stated.stated and usual.form is not Form.UPRIGHT):
            return self.stated
        return usual if usual.keypoints else usual._replace(keypoints=self.stated.keypoints)

    def style(self, wanted: WantedStyle, fallback: Units) -> NewFileStyle:
        usual = max(self.units, key=lambda units: (self.units[units], units is fallback), default=None)
        normalize = wanted.normalize and usual is not Units.PERCENT  # Those apply to every file.
        units = wanted.units or (Units.NORMALIZED if normalize else usual or fallback)
        notation = None
        if lines := self.box_lines.get(units):
            notation = Notation.of(lines)._replace(score_decimals=SCORE_DECIMALS)
        line_end = max(+self.line_ends, key=self.line_ends.__getitem__, default="\n")
        return NewFileStyle(
            units,
            wanted.precision,
            wanted.units is not None,
            usual,
            notation,
            line_end,
            self.usual_shapes,
            self.sixth_is_other,
            wanted.codec,
            for_training=True,
            task=self.task,
            columns=wanted.columns,
        )

    @property
    def usual_shapes(self) -> str | None:
        """Words for the kind of row that most files hold, if it is one that isn't read."""
        shapes = self.shapes
        usual = (
            kind
            for kind in UNREAD
            if shapes[kind] > shapes[RowKind.BOX] and 2 * shapes[kind] >= shapes.total()
        )
        return next(map(UNREAD.__getitem__, usual), None)

    def notices(self, folder: str) -> list[str]:
        notices: list[str] = []
        if self.usual_shapes:
            notices.append(
                advice(
                    f"{folder} holds {self.usual_shapes}. They are kept as they are, but not shown.",
                    "Import them ({}), or give another folder as {}.",
                    Command("import"),
                    Option("hbb_dir"),
                )
            )
        if self.mixed:
            notices.append(
                advice(
                    f"Some files mix plain boxes with other shapes, such as {listed(self.mixed, 3)}. "
                    "Ultralytics drops their images.",
                    "Write them as YOLO with {}, which gives all one form.",
                    Command("export"),
                )
            )
        return notices


def is_annotation_file(path: Path, *, or_empty: bool = False) -> bool:
    """Whether it holds boxes or outlines, unlike a names file or a README.txt."""
    with contextlib.suppress(OSError):
        if or_empty and not path.stat().st_size:
            return True
    return LabelSample.of([path]).holds_annotations


def starts_with_numbers(path: Path) -> bool:
    """As many as a box and its class have, and perhaps one more."""
    lines = (line for each in LabelSample.of([path]).files.values() for line in each.lines)
    numbers = list(map(number_in, line_fields(next(lines, ""))))
    return len(numbers) in (5, 6) and None not in numbers


def _start_of(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as stream:
        start = stream.read(_SAMPLED_BYTES)
        if b"\n" not in start and b"\r" not in start:  # Half a polygon would be taken for something else.
            start += stream.read(LONGEST_LINE)
    if len(start) < _SAMPLED_BYTES or b"\0" in start:  # UTF-16 can't be cut after a line end's byte.
        return start
    return start[: max(start.rfind(b"\n"), start.rfind(b"\r")) + 1] or start
