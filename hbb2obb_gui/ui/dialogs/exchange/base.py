"""A form, a job that writes a new folder, and what became of it."""

import itertools
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QAbstractItemView,
    QDialog,
    QFormLayout,
    QLayoutItem,
    QPlainTextEdit,
    QProgressBar,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from hbb2obb_gui.dataset.exchange.collection import Summary
from hbb2obb_gui.errors import InputError, ReviewError
from hbb2obb_gui.progress import Progress
from hbb2obb_gui.ui.jobs import Job
from hbb2obb_gui.ui.widgets import PathPicker, button, column, holding, named, plain_label, row
from hbb2obb_gui.words import counted, progress_text


class ExchangeDialog(QDialog):
    open_requested = Signal(Path)
    CONTROLS: ClassVar[dict[str, str]] = {}  # What stands for a command's option in a message.

    def __init__(self, parent: QWidget | None, title: str, introduction: str, verb: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self._job: Job | None = None
        self._written: Path | None = None
        self._suggested = ""
        self.form = QFormLayout()
        self.form.setContentsMargins(0, 0, 0, 0)
        self.form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self._inputs = holding(self.form)
        self.out = PathPicker("New folder")
        self.status, self.error = plain_label(role="heading", wrap=True), plain_label(role="error", wrap=True)
        self.bar = named(QProgressBar(textVisible=False), "Progress")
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
        parts = plain_label(introduction, "muted", wrap=True), self._inputs, self.status, self.bar, self.error
        layout = column(*parts, self.table, self.details, None, buttons, margin=14, spacing=10)
        layout.setStretchFactor(self.table, 3)
        layout.setStretchFactor(self.details, 2)
        self.setLayout(layout)
        self.setMinimumWidth(620)
        self.clear_result()
        self._set_job(None)

    def start(self) -> None:
        """Read the form and call `run` or `write`. An InputError is shown."""
        raise NotImplementedError

    def run(self, task: Callable[[Progress], Any], then: Callable[[Any], None]) -> None:
        self.clear_result()
        job = Job(self, task)
        for signal in (job.succeeded, job.failed, job.cancelled):
            signal.connect(self._end_job)
        job.progressed.connect(self._show_progress)
        job.succeeded.connect(then)
        job.failed.connect(self._show_error)
        job.cancelled.connect(partial(self._say, "Cancelled. Nothing was written."))
        self._set_job(job)
        self._show_progress("Starting", 0, 0)
        job.start()

    def write(self, task: Callable[[Path, Progress], Summary], *, openable: bool = True) -> None:
        out = required(self.out, "a new or empty folder to write").absolute()

        def finish(outcome: Summary) -> None:
            self.show_outcome(outcome, f"Wrote {outcome.summary} to {out}")
            self._written = out
            self.open_button.setVisible(openable)
            self.start_button.hide()
            following = self.open_button if openable else self.close_button
            following.setDefault(True)
            following.setFocus()

        self.run(partial(task, out), finish)

    def finish_form(self) -> None:
        self.form.addRow("New folder", self.out)
        self.out.changed.connect(self.offer_again)
        self.order_tabs()

    def order_tabs(self) -> None:
        """From top to bottom, whenever the rows were made."""
        fields = (
            self.form.itemAt(index, QFormLayout.ItemRole.FieldRole) for index in range(self.form.rowCount())
        )
        controls = [control for field in fields for control in _controls(field)]
        buttons = self.start_button, self.open_button, self.cancel_button, self.close_button
        for earlier, later in itertools.pairwise([*controls, self.table, self.details, *buttons]):
            self.setTabOrder(earlier, later)

    def suggest_out(self, wanted: Path) -> None:
        """Unless the user has chosen a folder."""
        if self.out.field.text() == self._suggested:
            numbered = (f"{wanted}-{number}" for number in itertools.count(2))
            names = itertools.chain([str(wanted)], numbered)
            self._suggested = next(name for name in names if not os.path.lexists(name))
            self.out.field.setText(self._suggested)

    def show_outcome(self, outcome: Summary, headline: str, details: Sequence[str] = ()) -> None:
        self._say(headline)
        lines = [counted(len(outcome.warnings), "warning"), *outcome.warnings]
        self._show_details("\n".join([*["\n• ".join(lines)] * bool(outcome.warnings), *details]))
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
        self._grow()

    def clear_result(self) -> None:
        for part in (self.status, self.error, self.table, self.details, self.open_button):
            part.hide()
        self._written = None
        self.start_button.show()
        self.start_button.setDefault(True)

    def reject(self) -> None:
        self._cancel()
        super().reject()

    def offer_again(self) -> None:
        if self._written:
            self.clear_result()

    def _start(self) -> None:
        try:
            self.start()
        except ReviewError as error:
            self.clear_result()
            self._show_error(str(error))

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

    def _set_job(self, job: Job | None) -> None:
        self._job, busy = job, job is not None
        self.bar.setVisible(busy)
        self.cancel_button.setVisible(busy)
        self.close_button.setVisible(not busy)
        self._inputs.setEnabled(not busy)
        self.start_button.setEnabled(not busy)

    def _show_progress(self, text: str, done: int, total: int) -> None:
        self._say(progress_text(text, done, total))
        self.bar.setRange(0, total)
        self.bar.setValue(done)

    def _say(self, text: str) -> None:
        self.status.setText(text)
        self.status.show()

    def _show_error(self, message: str) -> None:
        """A long list of files scrolls, below its first line."""
        headline, _, rest = message.partition("\n")
        self.error.setText(self._for_the_window(headline))
        self.error.show()
        self._show_details(rest)
        self._grow()

    def _show_details(self, text: str) -> None:
        self.details.setPlainText(self._for_the_window(text))
        self.details.setVisible(bool(text))

    def _for_the_window(self, message: str) -> str:
        for option, control in self.CONTROLS.items():
            message = message.replace(f" {option}", f" {control}")
        return message

    def _grow(self) -> None:
        room = self.screen().availableGeometry().height() - 80
        self.resize(self.width(), max(self.height(), min(self.sizeHint().height(), 660, room)))


def _controls(item: QLayoutItem | None) -> list[QWidget]:
    if item is None:
        return []
    widget = item.widget()
    if layout := widget.layout() if isinstance(widget, PathPicker) else item.layout():
        return [control for index in range(layout.count()) for control in _controls(layout.itemAt(index))]
    return [widget] if widget else []


def required(picker: PathPicker, what: str) -> Path:
    if path := picker.path():
        return path
    picker.setFocus()
    raise InputError(f"Choose {what}.")
