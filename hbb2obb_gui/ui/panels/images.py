"""The list of images, with each one's state, and its sorting and filters."""

from collections.abc import Callable
from typing import Any

import numpy as np
from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QComboBox, QLineEdit, QProgressBar, QWidget

from hbb2obb_gui.dataset.folders import fold
from hbb2obb_gui.findings.compare import Kind
from hbb2obb_gui.index.table import Rows
from hbb2obb_gui.ui.panels.rows import RowList
from hbb2obb_gui.ui.review.controller import Desk
from hbb2obb_gui.ui.style.theme import colours
from hbb2obb_gui.ui.widgets import ElidedLabel, column, named, row
from hbb2obb_gui.words import counted

_STATES: dict[str, Callable[[Rows], Any]] = {
    "Undecided": lambda images: images["undecided"] > 0,
    "Flagged": lambda images: images["flagged"] > 0,
    "Done": lambda images: _done(images),
    "No label file": lambda images: images["surveyed"] & ~images["labelled"],
    "File problems": lambda images: images["problems"] > 0,
}
_FAULTS = {Kind.EMPTY: "Box of no area", Kind.OUTSIDE: "Box outside"}


class ImageList(RowList):
    def __init__(self, desk: Desk) -> None:
        super().__init__("Images")
        self._desk = desk
        self._painted: dict[int, object] = {}  # What each row on screen showed when it was last painted.

    def repaint_changes(self) -> None:
        """Most keys change a row or two, and painting them all takes longer than painting the canvas."""
        first = max(self.rowAt(0), 0)
        last = min(
            first + self.height() // self.verticalHeader().defaultSectionSize() + 2, len(self._desk.order)
        )
        self._painted = {at: self._painted.get(at) for at in range(first, last)}
        for at, painted in self._painted.items():
            if painted != self._content(at):
                self.update(self.model().index(at, 0))

    def row_text(self, row: int) -> str:
        number = self._desk.order[row]
        return f"{self._desk.survey.images[number]}: {_state(self._desk.survey.summaries[number])[1]}"

    def paint_row(self, painter: QPainter, area: QRect, row: int) -> None:
        survey, number, theme = self._desk.survey, self._desk.order[row], colours()
        summary, self._painted[row] = survey.summaries[number], self._content(row)
        mark, _ = _state(summary)
        name = survey.images[number].replace("images/", "", 1)
        colour = theme.muted if mark == "✓" else theme.text
        self.paint_texts(
            painter, area, name, mark, colour, theme.accent if summary["undecided"] else theme.muted
        )

    def _content(self, row: int) -> object:
        number = int(self._desk.order[row])
        return number, self._desk.survey.summaries[number].tobytes(), row == self.current_row


class ImagePanel(QWidget):
    search_ended = Signal()

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self._searchable: list[str] = []
        self._stale = False  # The order was made before the survey was complete.
        self.search = named(QLineEdit(placeholderText="Find by name  ( / )"), "Find an image by name")
        self.sorting = self._chooser("Sort the images", {"By name": False, "By likely errors": True})
        states = {title: title for title in _STATES}
        kinds = {_FAULTS.get(kind, kind.title): int(kind) for kind in Kind if kind < Kind.MATCHED}
        self.kinds = self._chooser(
            "Filter the images by state or kind", {"All images": None} | states | kinds
        )
        self.classes = self._chooser("Filter the images by class", {})
        self.rows = ImageList(desk)
        self.summary = ElidedLabel("muted")
        self._bar = named(QProgressBar(textVisible=False), "Images done")
        self.setLayout(
            column(
                self.search,
                self.sorting,
                row(self.kinds, self.classes),
                self.rows,
                self._bar,
                self.summary,
                margin=8,
            )
        )
        self.list_classes()
        self.search.textChanged.connect(self.arrange)
        self.search.returnPressed.connect(self._open_first)
        self.rows.chosen.connect(lambda at: desk.open(desk.survey.images[desk.order[at]]))
        desk.surveyor.listed.connect(self.arrange)
        desk.surveyed.connect(self._surveyed)
        desk.changed.connect(self._show)

    def list_classes(self) -> None:
        names = self._desk.session.dataset.names
        ids = sorted(names.by_id or self._desk.survey.class_counts())
        chosen = self.classes.currentData()
        self.classes.clear()
        self.classes.addItem("All classes")
        for class_id in ids:
            self.classes.addItem(names.label(class_id), class_id)
        self.classes.setCurrentIndex(max(0, self.classes.findData(chosen)) if chosen is not None else 0)

    def arrange(self) -> None:
        """The order holds until it is asked for again: rows never move under the annotator's hand."""
        desk, survey = self._desk, self._desk.survey
        summaries = survey.summaries
        shown = np.ones(len(summaries), dtype=bool)
        state, class_id = self.kinds.currentData(), self.classes.currentData()
        kind = state if isinstance(state, int) else None
        if isinstance(state, str):
            shown &= _STATES[state](summaries)
        if kind is not None or class_id is not None:
            shown &= np.isin(np.arange(len(shown)), survey.images_with(kind, class_id))
        if wanted := fold(self.search.text().strip()):
            self._searchable += map(fold, survey.images[len(self._searchable) : len(shown)])
            shown &= np.array([wanted in name for name in self._searchable], dtype=bool)
        order = np.flatnonzero(shown)
        if self.sorting.currentData():
            order = order[np.argsort(-summaries["priority"][order], kind="stable")]
        desk.order = order
        self._stale = not desk.survey_done and (
            self.sorting.currentData() or (state, class_id) != (None, None)
        )
        self._show()
        desk.look_ahead()

    def _surveyed(self) -> None:
        if self._desk.survey_done:
            if not self._desk.session.dataset.names.by_id and not self.classes.view().isVisible():
                self.list_classes()
            if self._stale:
                self.arrange()
        self._show()

    def _show(self) -> None:
        desk, here = self._desk, self._desk.list_row
        self.rows.show_rows(len(desk.order), -1 if here is None else here)
        summaries = desk.survey.summaries
        done = int(_done(summaries).sum())
        self._bar.setRange(0, max(1, len(summaries)))
        self._bar.setValue(done)
        listed = "" if len(desk.order) == len(summaries) else f"{len(desk.order):,} listed · "
        self.summary.show_text(f"{listed}{done:,} of {counted(len(summaries), 'image')} done")

    def _open_first(self) -> None:
        desk = self._desk
        self.search_ended.emit()
        if len(desk.order) and self.search.text().strip():
            desk.open(desk.survey.images[desk.order[0]])

    def _chooser(self, name: str, choices: dict[str, Any]) -> QComboBox:
        chooser = named(QComboBox(minimumContentsLength=5), name)
        chooser.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        chooser.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        for text, value in choices.items():
            chooser.addItem(text, value)
        chooser.view().setMinimumWidth(chooser.view().sizeHintForColumn(0) + 30)
        chooser.activated.connect(self.arrange)
        return chooser


def _done(images: Rows) -> Any:
    clear = (images["undecided"] == 0) & (images["flagged"] == 0)
    return (images["checked"] | images["detected"]) & clear


def _state(summary: Any) -> tuple[str, str]:
    """A short mark, and the same in words."""
    undecided, flagged, problems = (int(summary[name]) for name in ("undecided", "flagged", "problems"))
    if not summary["surveyed"]:
        return "", "not compared yet"
    if not summary["readable"]:
        return "⚠", "can't be read"
    parts = [
        *([("⚠", f"{counted(problems, 'problem')} in its files")] if problems else []),
        *([("⚑", f"{flagged} flagged")] if flagged else []),
        *([(str(undecided), f"{undecided} undecided")] if undecided else []),
    ]
    if not flagged and not undecided:
        done = summary["checked"] or summary["detected"]
        parts.append(("✓", "done") if done else ("·", "no detections yet"))
    return " ".join(mark for mark, _ in parts), ", ".join(words for _, words in parts)
