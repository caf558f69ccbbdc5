"""The base of the dialogs that have a form, run a job that writes a folder, and show its result."""

import itertools
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import (
    QAbstractItemView,
    QDialog,
    QFormLayout,
    QLayoutItem,
    QPlainTextEdit,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.options import Specs
from hbb2obb_gui.core.progress import Progress, Step
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.tasks.exchange.staging import Summary
from hbb2obb_gui.ui.dialogs.fields import Fields
from hbb2obb_gui.ui.dialogs.forms import Scrolling, progress_bar, resize_within_screen, show_progress
from hbb2obb_gui.ui.dialogs.messages import RemedyButtons, error_label
from hbb2obb_gui.ui.jobs import QtJob
from hbb2obb_gui.ui.widgets import PathPicker, button, column, holding, named, plain_label, row

_LEAST_FORM_HEIGHT, _MOST_HEIGHT = 100, 660


class JobDialog(QDialog):
    open_requested = Signal(Path)

    def __init__(
        self, parent: QWidget | None, title: str, command: str, introduction: str, verb: str, specs: Specs
    ) -> None:
        """`command` is the one that opens this dialog. The form has a field for each of `specs`."""
        super().__init__(parent)
        self.setWindowTitle(title)
        self._job: QtJob | None = None
        self._written: Path | None = None
        self._suggested = ""
        self.fields = Fields(specs)
        self.form = self.fields.form(*sorted(specs, key=lambda name: (name == "out", specs[name].group)))
        self._inputs = holding(self.form)
        self.status, self.error = plain_label(role="heading", wrap=True), error_label()
        self.bar, self._remedies = progress_bar(), RemedyButtons(self, command, specs)
        self.table = named(QTableWidget(), "Classes")
        self.table.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.table.setTabKeyNavigation(False)
        self.table.setShowGrid(False)
        self.table.verticalHeader().hide()
        self.table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        self.table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.table.horizontalHeader().setStretchLastSection(True)
        self.details = named(QPlainTextEdit(readOnly=True, tabChangesFocus=True), "Warnings and details")
        self.start_button = button(verb, self._start)
        self.start_button.setDefault(True)
        self.open_button = button("Open the result", self._open)
        self.cancel_button = button("Cancel", self._cancel)
        self.close_button = button("Close", self.reject)
        buttons = row(None, self.start_button, self.open_button, self.cancel_button, self.close_button)
        # On a low screen the form scrolls, and leaves the room to the result.
        self._top = Scrolling(
            column(plain_label(introduction, "muted", wrap=True), self._inputs, None, spacing=10)
        )
        self._top.setMinimumHeight(_LEAST_FORM_HEIGHT)
        parts = self._top, self.status, self.bar, self.error, self.table, self.details, self._remedies
        layout = column(*parts, buttons, margin=14, spacing=8)
        layout.setStretchFactor(self.table, 3)
        layout.setStretchFactor(self.details, 2)
        self.setLayout(layout)
        self.setMinimumWidth(720)
        self.clear_result()
        self._set_job(None)
        self.order_tabs()
        self.fields.changed.connect(self.form_changed)

    def start(self) -> None:
        """Read the form and call `run` or `write`. An InputError is shown."""
        raise NotImplementedError

    def run(self, task: Callable[[Progress], Any], then: Callable[[Any], None]) -> None:
        self.clear_result()
        job = QtJob(self, task)
        for signal in (job.succeeded, job.failed, job.cancelled):
            signal.connect(self._end_job)
        job.progressed.connect(self._show_progress)
        job.succeeded.connect(then)
        job.failed.connect(self._show_error)
        job.cancelled.connect(partial(self._say, "Cancelled. Nothing was written."))
        self._set_job(job)
        self._show_progress(Step("Starting"))
        job.start()

    def write(self, task: Callable[[Path, Progress], Summary], *, openable: bool = True) -> None:
        out = self.fields.value("out").absolute()

        def finish(outcome: Summary) -> None:
            self.show_outcome(outcome, f"Wrote {outcome.summary} to {out}")
            self._written = out
            self.open_button.setVisible(openable)
            self.start_button.hide()
            following = self.open_button if openable else self.close_button
            following.setDefault(True)
            following.setFocus()

        self.run(partial(task, out), finish)

    def order_tabs(self) -> None:
        """Make Tab go from top to bottom, in whatever order the rows were added."""
        fields = (
            self.form.itemAt(index, QFormLayout.ItemRole.FieldRole) for index in range(self.form.rowCount())
        )
        controls = [control for field in fields for control in _controls(field)]
        buttons = self.start_button, self.open_button, self.cancel_button, self.close_button
        for earlier, later in itertools.pairwise([*controls, self.table, self.details, *buttons]):
            self.setTabOrder(earlier, later)

    def suggest_out(self, wanted: Path) -> None:
        """Fill in a folder that doesn't exist yet, unless the user has chosen one."""
        field = self.fields["out"].field
        if field.text() == self._suggested:
            numbered = (f"{wanted}-{number}" for number in itertools.count(2))
            names = itertools.chain([str(wanted)], numbered)
            self._suggested = next(name for name in names if not os.path.lexists(name))
            field.setText(self._suggested)

    def show_outcome(self, outcome: Summary, headline: str, details: Sequence[str] = ()) -> None:
        self._say(headline)
        lines = [f"• {text}" for text in self._remedies.offer_for(outcome.warnings)]
        if lines:
            lines.insert(0, counted(len(lines), "warning"))
        self._show_details("\n".join([*lines, *details]))
        if outcome.table:
            heading, *rows = outcome.table
            self.table.setColumnCount(len(heading))
            self.table.setHorizontalHeaderLabels(heading)
            self.table.setRowCount(len(rows))
            for index, cells in enumerate(rows):
                for place, text in enumerate(cells):
                    self.table.setItem(index, place, QTableWidgetItem(text))
            self.table.resizeColumnsToContents()
            for place in range(len(heading)):
                self.table.setColumnWidth(place, self.table.columnWidth(place) + 16)
            self.table.show()
        self.grow()

    def clear_result(self) -> None:
        for part in (self.status, self.error, self.table, self.details, self._remedies, self.open_button):
            part.hide()
        self._written = None
        self.start_button.show()
        self.start_button.setDefault(True)

    def reject(self) -> None:
        self._cancel()
        super().reject()

    def form_changed(self, name: str) -> None:
        """A finished job can then be run again."""
        if self._written:
            self.clear_result()

    def _start(self) -> None:
        try:
            self.start()
        except ReviewError as error:
            self.clear_result()
            self._show_error(error.message)

    def _cancel(self) -> None:
        if self._job:
            self._job.cancel()

    def _open(self) -> None:
        written = self._written
        self.accept()
        self.open_requested.emit(written)

    def _end_job(self) -> None:
        self.status.hide()
        self._set_job(None)
        self.start_button.setFocus()

    def _set_job(self, job: QtJob | None) -> None:
        self._job, busy = job, job is not None
        self.bar.setVisible(busy)
        self.cancel_button.setVisible(busy)
        self.close_button.setVisible(not busy)
        self._inputs.setEnabled(not busy)
        self.start_button.setEnabled(not busy)

    def _show_progress(self, step: Step) -> None:
        self._say(str(step))
        show_progress(self.bar, step)

    def _say(self, text: str) -> None:
        self.status.setText(text)
        self.status.show()

    def _show_error(self, message: str) -> None:
        """A long list of files scrolls, below its first line."""
        headline, _, rest = self._remedies.offer_for([message])[0].partition("\n")
        self.error.setText(headline)
        self.error.show()
        self._show_details(rest)
        self.grow()

    def _show_details(self, text: str) -> None:
        self.details.setPlainText(text)
        self.details.setVisible(bool(text))

    def showEvent(self, event: QShowEvent) -> None:
        self.grow()
        super().showEvent(event)

    def grow(self) -> None:
        """Make room for what has been added, as far as the screen allows."""
        self._top.updateGeometry()
        height = max(self.height(), min(self.sizeHint().height(), _MOST_HEIGHT))
        resize_within_screen(self, self.width(), height)


def _controls(item: QLayoutItem | None) -> list[QWidget]:
    if item is None:
        return []
    widget = item.widget()
    if layout := widget.layout() if isinstance(widget, PathPicker) else item.layout():
        return [control for index in range(layout.count()) for control in _controls(layout.itemAt(index))]
    return [widget] if widget else []
