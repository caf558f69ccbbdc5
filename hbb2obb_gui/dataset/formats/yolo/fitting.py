"""Which reading of a dataset's rows fits its images: the usual one, unless its boxes make no sense."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import Form
from hbb2obb_gui.core.geometry import Floats, Size, to_corners
from hbb2obb_gui.core.messages import Message, Option, advice
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.dataset.formats.box_fit import MANY, Fit, Misfits, Order, read_as, several_fit
from hbb2obb_gui.dataset.formats.columns import CLASS, CONFIDENCE, OTHER, BoxForm, Columns
from hbb2obb_gui.dataset.formats.readings import Reading
from hbb2obb_gui.dataset.formats.yolo.grammar import RowKind, is_punctuated, line_fields, number_in, read_line
from hbb2obb_gui.dataset.formats.yolo.labels import LARGEST_NORMALIZED, YoloLabels
from hbb2obb_gui.dataset.formats.yolo.poses import cross_themselves, is_boxed_outline, pose_task
from hbb2obb_gui.dataset.formats.yolo.shapes import RowNumbers, Task
from hbb2obb_gui.dataset.labels.interface import Units

_USUAL = Columns((CLASS, *BoxForm.CENTRE.value))
_OUTLINES_A_FILE = 4
_MOST_FIELDS = 7  # More are an outline, or another format's row.
_FEW = 20  # Up to this many boxes, an edit can change what fits.
_SPECK = 1  # In pixels.
_ONE_OBJECT = 20  # In pixels.
_NEAR_CORNER = 0.05
_NOMINAL_SIDE = 4096  # For normalised rows, which spares reading their images' sizes.


class SampledFile(NamedTuple):
    labels: YoloLabels  # Its first lines, read as the dataset and the user state.
    size: Callable[[], Size | None]  # Its image's.


AS_STATED = Reading()


class Fitting(NamedTuple):
    files: Sequence[SampledFile]
    task: Task  # As stated, with the stated columns.
    units: Units | None
    class_ids: Collection[int]  # Those that have names.
    folder: str  # What messages call the labels.
    earlier: Reading | None = None  # An edit may remove the very box that told two readings apart.

    def reading(self) -> tuple[Reading, Message | None]:
        """With its notice. Raises InputError where several readings fit."""
        is_stated = bool(self.task.columns or self.task.stated)
        outlines = [] if is_stated else self._outline_rows()
        if outlines and (found := self._as_box_and_points(outlines)):
            return found
        usual = self._numbers([each.labels.numbers[:, 1:5] for each in self.files])
        is_settled = self.earlier == AS_STATED and usual.count <= _FEW and usual.fits(BoxForm.CENTRE)
        orders = {} if is_stated or is_settled else self._other_orders(usual)
        if len(orders) > 1:
            raise several_fit(orders, self.folder)
        for columns, numbers in orders.items():
            notice = read_as(columns, self.folder, in_percent=numbers.in_percent)
            return Reading(columns, Units.PERCENT if numbers.in_percent else None), notice
        if usual.in_percent:
            text = f"The rows in {self.folder} are read as percentages: in pixels, they keep to one corner."
            notice = advice(text, "If they are pixels, give {}.", Option("units", Units.PIXELS))
            return Reading(units=Units.PERCENT), notice
        # Stated columns have been applied, so their numbers are centres and sizes by now.
        form = self.task.columns or BoxForm.CENTRE
        fit = Fit({form: usual.misfits[BoxForm.CENTRE]} if is_stated else usual.misfits)
        doubt = fit.complaint(form, self.folder) or _crossing(outlines, self.folder)
        return AS_STATED, doubt or (None if is_stated else self._as_confidence_second())

    def _as_confidence_second(self) -> Message | None:
        """A notice, if the second of six fields is higher than the last, and is followed by boxes."""
        tables = [each.labels.numbers for each in self.files]
        rows = np.concatenate([np.empty((0, 6)), *tables])[:, 1:]
        if not (((rows > 0) & (rows <= 1)).all() and rows[:, 0].sum() > rows[:, 4].sum()):
            return None
        if self._numbers([each[:, 2:] for each in tables]).misfits[BoxForm.CENTRE].outside:
            return None
        text = f"The rows in {self.folder} are read as {_USUAL},conf, but fit with the confidence second too."
        return advice(text, "If it is, give {}.", Option("columns", "class,conf,xc,yc,w,h"))

    def _numbers(self, numbers: Sequence[Floats]) -> "_Numbers":
        return _Numbers(self.files, numbers, self.units, self.earlier)

    def _outline_rows(self) -> list[RowNumbers]:
        """The rows of over six fields, unless all are known to be poses."""
        rows, are_poses = [], True
        for labels, _ in self.files:
            for line in labels.lines[:_OUTLINES_A_FILE]:
                if (row := read_line(line)).kind is RowKind.POINTS:
                    rows.append(row.numbers)
                    box = labels.box_of(line, (1, 1)) if are_poses else None
                    are_poses = box is not None and box.form is Form.POSE
        return [] if are_poses else rows

    def _as_box_and_points(self, rows: list[RowNumbers]) -> tuple[Reading, Message] | None:
        shape = pose_task(rows, self.task, (self.earlier or AS_STATED).keypoints).keypoints
        start, otherwise = f"The rows in {self.folder} fit only as a box and", "if they are polygons"
        if shape and shape != self.task.keypoints:
            return Reading(keypoints=shape), Message(
                f"{start} {counted(shape[0], 'keypoint', 'keypoints')}, and are read so. Put kpt_shape: "
                f"{list(shape)} in the YAML file or, {otherwise}, task: segment."
            )
        is_lone = len(rows) < 2 and not (self.earlier and self.earlier.form)
        if shape or is_lone or sum(map(_starts_with_a_box, rows)) <= 0.8 * len(rows):
            return None
        is_table = len(set(map(len, rows))) == 1
        return Reading(next(_orders(np.array(rows), 1, BoxForm.CENTRE)) if is_table else _USUAL), Message(
            f"{start} then other fields, which are kept as they are and not shown. Put task: segment in the "
            f"YAML file {otherwise}."
        )

    def _other_orders(self, usual: "_Numbers") -> "dict[Columns, _Numbers]":
        """The columns that fit, if the usual ones don't."""
        classes = np.concatenate([[], *(each.labels.numbers[:, 0] for each in self.files)])
        lines = sum(bool(line.strip()) for each in self.files for line in each.labels.lines)
        earlier = self.earlier.form if self.earlier and isinstance(self.earlier.form, Columns) else None
        misfits = usual.misfits[BoxForm.CENTRE].outside
        is_ordered = 2 * len(classes) > lines and usual.fits(BoxForm.CENTRE) and self._named(classes) >= 0.5
        is_poor = misfits >= max(MANY, usual.count / 5)
        is_doubtful = 3 * misfits >= usual.count
        if is_ordered and not (earlier or is_poor or is_doubtful) and usual.forms() == [BoxForm.CENTRE]:
            return {}
        tables = _tables(self.files)
        if 2 * sum(map(len, tables)) <= len(classes):  # Most rows are outlines.
            return {}
        table, found = np.concatenate(tables), dict[Columns, _Numbers]()
        for start in range(table.shape[1] - 3):
            numbers = self._numbers([each[:, start : start + 4] for each in tables])
            follows_class = start > 0  # As in YOLO's own rows.
            is_earlier_place = earlier and earlier in _orders(table, start, earlier.form)
            if earlier and is_earlier_place and numbers.forms(follows_class, earlier.form) == [earlier.form]:
                return {earlier: numbers}
            for form in numbers.forms(follows_class):
                if start == 1:  # In the usual place, the forms have been weighed against each other.
                    is_better = form is not BoxForm.CENTRE
                else:
                    # Of a few rows, the last four fields may well pass for corners.
                    is_likely = is_poor or (is_doubtful and start > 1 and form is BoxForm.CENTRE)
                    is_better = is_likely and numbers.misfits[form].outside <= misfits / 10
                if is_better or not is_ordered:
                    found |= dict.fromkeys(_orders(table, start, form), numbers)
        fits = self._with_classes(list(found), tables)
        if plain := [each for each in fits if each.words[:5] == _USUAL.words]:
            fits = [] if table.shape[1] <= 6 else plain
        return {each: found[each] for each in fits}

    def _with_classes(self, orders: list[Columns], tables: list[Floats]) -> list[Columns]:
        """A class has a name, and unlike an id it may come twice in an image. A first field needs neither."""
        columns = {each: [table[:, each.words.index(CLASS)] for table in tables] for each in orders}
        fits = [each for each in orders if self._named(np.concatenate(columns[each])) >= 0.9]
        fits = fits or [each for each in orders if each.words[0] == CLASS]
        repeated = [each for each in fits if any(len(set(own)) < len(own) for own in columns[each])]
        # After the first field, all ones may be confidences.
        return [
            each for each in repeated if each.words[0] == CLASS or (np.concatenate(columns[each]) != 1).any()
        ] or fits

    def _named(self, classes: Floats) -> float:
        """The share of them that have names."""
        return float(np.isin(classes, list(self.class_ids)).mean()) if self.class_ids else 1


class _Numbers:
    """Four numbers of each row, beside the sides of its image."""

    def __init__(
        self,
        files: Sequence[SampledFile],
        numbers: Sequence[Floats],
        units: Units | None,
        earlier: Reading | None,
    ) -> None:
        kept = [np.empty((0, 7))]  # The numbers, the image's sides in their units, and a speck's side.
        for file, own in zip(files, numbers, strict=True):
            is_small = own.max(initial=0) <= LARGEST_NORMALIZED
            if not len(own) or units in (Units.NORMALIZED, Units.PERCENT) or (is_small and not units):
                frame = _relative(100 if units is Units.PERCENT else 1)
                if len(own) and own.max() < _NEAR_CORNER and (size := file.size()):  # Perhaps divided twice.
                    frame = (*frame[:2], frame[0] * _SPECK / min(size))
            elif size := file.size():
                frame = (*size, _SPECK)
            else:
                continue
            kept.append(np.column_stack([own, np.tile(frame, (len(own), 1))]))
        self._numbers, self._frames = np.hsplit(np.concatenate(kept), [4])
        self.count = len(self._numbers)
        self.in_percent = not units and self._are_percentages(earlier)
        if self.in_percent:
            self._frames = np.array([_relative(100)])
        self.misfits: dict[Order, Misfits] = {form: self._misfits(form) for form in BoxForm}

    def _are_percentages(self, earlier: Reading | None) -> bool:
        """Whether, as pixels, the boxes would keep to their images' first 100 by more than chance."""
        in_pixels = self._frames[:, 2] == _SPECK
        if 2 * in_pixels.sum() <= self.count or self._numbers.max() > 101:
            return False
        if earlier and (earlier.units or self.count <= _FEW):
            return earlier.units is Units.PERCENT
        # The frames of a video repeat each object, so boxes that are near each other count once.
        numbers = self._numbers[in_pixels]
        first = np.unique(numbers // _ONE_OBJECT, axis=0, return_index=True)[1]
        chance = np.minimum(100 / self._frames[in_pixels][first, :2], 1).prod()
        reach = (numbers[:, :2] + numbers[:, 2:] / 2).max(axis=0).min()
        return bool(len(first) > 1 and reach > 50 and chance < (2e-3 if (numbers % 1).any() else 1e-9))

    def _misfits(self, form: BoxForm) -> Misfits:
        bounds = np.array(form.frame(list(self._numbers.T))[:4]).T
        return Misfits.of(to_corners(bounds), self._frames[:, :2], speck=self._frames[:, 2:])

    def fits(self, form: BoxForm) -> bool:
        return not self.misfits[form].are_most

    def forms(self, follows_class: bool = True, earlier: BoxForm | None = None) -> list[BoxForm]:
        """Those that fit best, if any does. A lone box over the edge is no reason to doubt the usual one."""
        fit = Fit(self.misfits, is_prescribed=follows_class, is_loose=not follows_class)
        best = fit.forms(earlier) if self.count > 1 or earlier or not follows_class else [fit.usual]
        return [form for form in BoxForm if form in best and self.count and self.fits(form)]


def _relative(side: float) -> tuple[float, float, float]:
    return side, side, side * _SPECK / _NOMINAL_SIDE


def _starts_with_a_box(row: RowNumbers) -> bool:
    """It is normalised, and what follows are no such coordinates. Or an outline within it follows."""
    has_others = max(row[5:]) > LARGEST_NORMALIZED or all(each.is_integer() for each in row[5:])
    return (has_others and min(row[1:5]) > 0 and max(row[1:5]) < 1) or is_boxed_outline(row)


def _crossing(rows: list[RowNumbers], folder: str) -> Message | None:
    """Real polygons differ in length, and only some of them cross themselves."""
    if len(rows) < 2 or len(set(map(len, rows))) > 1 or cross_themselves(np.array(rows)).mean() <= 0.5:
        return None
    return advice(
        f"Most outlines in {folder} cross themselves, so the rows may be misread.",
        "Say what they are with task or kpt_shape in the YAML file, or with {}.",
        Option("columns"),
    )


def _tables(files: Sequence[SampledFile]) -> list[Floats]:
    """Each file's rows of the commonest length, if nearly all are of it."""
    rows = [list(filter(None, map(_numbers_in, each.labels.lines))) for each in files]
    widths = Counter(len(row) for own in rows for row in own)
    for width, count in widths.most_common(1):
        if 5 <= width <= _MOST_FIELDS and count >= 0.8 * widths.total():
            return [np.reshape([row for row in own if len(row) == width], (-1, width)) for own in rows]
    return []


def _numbers_in(line: str) -> list[float]:
    """Empty for text, and where commas leave the number of fields in doubt."""
    numbers = [number_in(field) for field in line_fields(line)]
    is_in_doubt = len(numbers) > 6 and is_punctuated(line) and not read_line(line).numbers
    return [] if is_in_doubt or None in numbers else [each or 0.0 for each in numbers]


def _orders(table: Floats, start: int, form: BoxForm) -> Iterator[Columns]:
    """With the box at `start`, one for each other column that could be the class."""
    are_whole = ((table % 1 == 0) & (table >= 0)).mean(axis=0) > 0.9
    are_shares = ((table >= 0) & (table <= 1)).all(axis=0) & ~are_whole
    words = [OTHER] * table.shape[1]
    words[start : start + 4] = form.value
    others = [at for at, word in enumerate(words) if word == OTHER]
    for at in [at for at in others if are_shares[at]][:1]:
        words[at] = CONFIDENCE
    for at in others:
        if are_whole[at]:
            yield Columns((*words[:at], CLASS, *words[at + 1 :]))
