"""The statistics page: it counts the boxes on another thread, and turns the counts into charts."""

import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QGridLayout, QWidget

from hbb2obb_gui.core.charts import Mark, draw_bars, draw_heat_map, draw_histogram
from hbb2obb_gui.core.drawing import GREEN, ORANGE, SKY, Drawing
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.review.box_counts import (
    CELLS_ACROSS,
    SHAPE_EDGES,
    SIZE_EDGES,
    SPLIT_TITLES,
    BoxBin,
    BoxCounts,
    Measure,
    shape_ratio,
)
from hbb2obb_gui.review.gallery_items import BOXES, Choice
from hbb2obb_gui.ui.chart_view import ChartView
from hbb2obb_gui.ui.jobs import QtJob, stop_jobs
from hbb2obb_gui.ui.review.controller import Controller
from hbb2obb_gui.ui.widgets import Chooser, ElidedLabel, column, row

_SPLIT_COLOURS = SKY, ORANGE, GREEN, "#8b93a1"
_KEYS = "A click or Enter opens a bar's boxes in the gallery · Tab and the arrows move"
_COUNTING_SHARE = 0.2  # The largest share of the time that recounting takes while the index changes.


class StatisticsPage(QWidget):
    chosen = Signal(object)  # A Choice.

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.setObjectName("statistics")
        self._review, self._index = controller.review, controller.index
        self._colours = controller.class_colours
        self._counts: BoxCounts | None = None
        self._job = QtJob(self)
        self._is_outdated = False
        self._recount = QTimer(self, singleShot=True)
        self._recount.timeout.connect(self._count_if_outdated)
        self.summary, self.detail = ElidedLabel(), ElidedLabel("muted")
        self._job.failed.connect(self.summary.show_text)
        self.chooser = Chooser("Class")
        self.chooser.currentIndexChanged.connect(self._class_chosen)
        self.classes, self.splits = ChartView("Boxes per class"), ChartView("Boxes per split")
        self.sizes, self.shapes = ChartView("Boxes by size"), ChartView("Boxes by shape")
        self.positions = ChartView("Box centres in the image")
        self._titles: dict[ChartView, ElidedLabel] = {}
        self._lay_out()
        controller.indexed.connect(self._note_change)
        controller.changed.connect(self._note_change)

    def enter(self) -> None:
        self.summary.show_text("Counting…")
        self.detail.show_text(_KEYS)
        self._count()

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():  # A minimised window comes back with no call of `enter`.
            stop_jobs(self)

    def _lay_out(self) -> None:
        grid = QGridLayout()
        grid.setSpacing(10)
        for chart, place in (
            (self.classes, (0, 0, 2, 1)),
            (self.sizes, (0, 1, 1, 1)),
            (self.shapes, (0, 2, 1, 1)),
            (self.splits, (1, 1, 1, 1)),
            (self.positions, (1, 2, 1, 1)),
        ):
            title = self._titles[chart] = ElidedLabel("heading")
            grid.addLayout(column(title, chart, spacing=2), *place)
            grid.setColumnStretch(place[1], 1)
            grid.setRowStretch(place[0], 1)
            chart.chosen.connect(self.chosen)
            chart.described.connect(lambda text: self.detail.show_text(f"{text} · {_KEYS}"))
        header = row(self.chooser, self.summary)
        header.setStretch(1, 1)
        self.setLayout(column(header, grid, self.detail, margin=8))
        self.setFocusProxy(self.classes)

    def _note_change(self) -> None:
        self._is_outdated = True
        if not self._job.is_running and not self._recount.isActive():
            self._count_if_outdated()

    def _count_if_outdated(self) -> None:
        if self._is_outdated and self.isVisible():
            self._count()

    def _count(self) -> None:
        began = time.monotonic()

        def show(counts: BoxCounts) -> None:
            self._counts = counts
            self._recount.start(500 + round(1000 * (time.monotonic() - began) / _COUNTING_SHARE))
            self._show_classes(counts)
            self._show_bins()

        self._is_outdated = False
        self._job.start(partial(BoxCounts, self._review), show)

    def _show_classes(self, counts: BoxCounts) -> None:
        names, marks = self._review.dataset.names, []
        has_splits = len(counts.splits) > 1
        for class_id in sorted({*names.by_id, *counts.classes}):
            by_split = counts.of(class_id)[Measure.SPLIT, : len(SPLIT_TITLES)].tolist()
            name, total = names.label(class_id), sum(by_split)
            text, parts = f"{name}: {_boxes(total)}", [(total, self._colours.colour(class_id))]
            if has_splits and total:
                text += "".join(f", {by_split[each]:,} in {SPLIT_TITLES[each]}" for each in counts.splits)
                parts = [(by_split[each], _SPLIT_COLOURS[each]) for each in counts.splits]
            marks.append(Mark(total, text, name, parts, Choice(BOXES, class_id)))
        total = sum(each.value for each in marks)
        if not self.chooser.view().isVisible():  # Filling an open list would move its cursor.
            texts = {each.subject.class_id: f"{each.label} ({each.value:,})" for each in marks}
            self.chooser.fill({None: f"All classes ({total:,})", **texts}, self.chooser.currentData())
        _show(self.classes, draw_bars, sorted(marks, key=lambda each: -each.value))
        self._titles[self.classes].show_text(
            "Boxes per class, coloured by split" if has_splits else "Boxes per class"
        )
        self.summary.show_text(self._summary(counts, total))

    def _summary(self, counts: BoxCounts, total: int) -> str:
        totals, text = self._index.totals, f"{_boxes(total)} in {counted(counts.images, 'image')}"
        if not counts.is_complete:
            text += " so far. The rest are still being read"
        if unread := totals["indexed"] - totals["readable"]:
            text += f". {counted(unread, 'image')} can't be read in full"
        sides = "Oriented boxes are measured along their own sides"
        return f"{text}. {sides if counts.own_sides else 'Sizes and shapes are of upright bounds'}."

    def _class_chosen(self) -> None:
        self._show_bins()
        for place, mark in enumerate(self.classes.marks):
            if mark.subject.class_id == self.chooser.currentData():
                self.classes.go_to(place)

    def _show_bins(self) -> None:
        assert self._counts
        counts, class_id = self._counts, self.chooser.currentData()
        name = "All classes" if class_id is None else self._review.dataset.names.label(class_id)
        table, of_all = counts.of(class_id), counts.of(None)

        def mark(measure: Measure, number: int, label: str = "") -> Mark:
            own_sides = counts.own_sides and measure in (Measure.SIZE, Measure.SHAPE)
            within, boxes = BoxBin(measure, number, own_sides), int(table[measure, number])
            parts = [(boxes, _SPLIT_COLOURS[number])] if measure is Measure.SPLIT else []
            text = f"{name}, {within.text}: {_boxes(boxes)}"
            return Mark(boxes, text, label, parts, Choice(BOXES, class_id, within=within))

        _show(
            self.splits, draw_bars, [mark(Measure.SPLIT, each, SPLIT_TITLES[each]) for each in counts.splits]
        )
        _show(
            self.positions, draw_heat_map, [mark(Measure.POSITION, each) for each in range(CELLS_ACROSS**2)]
        )
        for chart, measure, edges, axis in (
            (self.sizes, Measure.SIZE, SIZE_EDGES, "√area, in pixels"),
            (self.shapes, Measure.SHAPE, SHAPE_EDGES, shape_ratio(counts.own_sides)),
        ):
            # All classes share one axis, so that they can be compared.
            used, starts = np.flatnonzero(of_all[measure]).tolist(), [0, *edges]
            numbers = range(used[0], used[-1] + 1) if used else ()
            marks = [mark(measure, each, f"{starts[each]:g}") for each in numbers]
            _show(chart, partial(draw_histogram, axis=axis), marks)
        for each in (self.splits, self.positions, self.sizes, self.shapes):
            title = each.accessibleName()
            self._titles[each].show_text(title if class_id is None else f"{title}: {name}")


def _show(chart: ChartView, draw: Callable[[Drawing, Sequence[Mark]], None], marks: list[Mark]) -> None:
    chart.show_chart((lambda drawing: draw(drawing, marks)) if marks else None, marks)


def _boxes(count: int) -> str:
    return counted(count, "box", "boxes")
