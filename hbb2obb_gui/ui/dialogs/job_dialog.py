"""The base of the dialogs that have a form, run a job that writes files, and show its result."""

import itertools
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QPlainTextEdit, QTreeWidget, QTreeWidgetItem, QWidget

from hbb2obb_gui.core.options import Specs
from hbb2obb_gui.core.progress import Progress, Step
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.tasks.exchange.staging import Summary
from hbb2obb_gui.ui.dialogs.base import Dialog, Scrolling
from hbb2obb_gui.ui.dialogs.fields import Fields
from hbb2obb_gui.ui.jobs import QtJob
from hbb2obb_gui.ui.widgets import ProgressBar, button, column, holding, named, plain_label

_LEAST_FORM_HEIGHT, _MOST_HEIGHT = 100, 660


class JobDialog(Dialog):
    """`submit` reads the form, and calls `run` or `write`. Opening the result chooses its path."""

    def __init__(
        self, parent: QWidget | None, title: str, verb: str, command: str, introduction: str, specs: Specs
    ) -> None:
        """The form has a field for each of `specs`."""
        super().__init__(parent, title, verb, command)
        self.own_options, self.fields = specs, Fields(specs)
        self._written: Path | None = None
        self._suggested = ""
        self._job = QtJob(self)
        self._job.progressed.connect(self._show_progress)
        self._job.ended.connect(self._job_ended)
        self._job.failed.connect(self.show_error)
        self._job.cancelled.connect(partial(self._say, "Cancelled. Nothing was written."))
        self.form = self.fields.form(*sorted(specs, key=lambda name: (name == "out", specs[name].group)))
        self._inputs = holding(self.form)
        self.status, self.bar = plain_label(role="heading", wrap=True), ProgressBar()
        self.table = named(QTreeWidget(), "Result")
        self.table.setRootIsDecorated(False)
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.details = named(QPlainTextEdit(readOnly=True, tabChangesFocus=True), "Warnings and details")
        self.open_button = button("Open the result", lambda: self.choose(self._written))
        # On a low screen the form scrolls, and leaves the room to the result.
        self._top = Scrolling(
            column(plain_label(introduction, "muted", wrap=True), self._inputs, None, spacing=10)
        )
        self._top.setMinimumHeight(_LEAST_FORM_HEIGHT)
        parts = self._top, self.status, self.bar, self.error, self.table, self.details
        layout = self.lay_out(*parts, buttons=[self.open_button])
        layout.setStretchFactor(self.table, 3)
        layout.setStretchFactor(self.details, 2)
        self.setMinimumWidth(720)
        self.clear_result()
        self._set_busy(False)
        self.fields.changed.connect(self.form_changed)

    def run(self, task: Callable[[Progress], Any], then: Callable[[Any], None]) -> None:
        self.clear_result()
        self._job.start(task, then)
        self._set_busy(True)
        self._show_progress(Step("Starting"))

    def write(self, task: Callable[[Path, Progress], Summary], *, openable: bool = True) -> None:
        out = self.fields.value("out").absolute()

        def finish(outcome: Summary) -> None:
            self.show_outcome(outcome, f"Wrote {outcome.summary} to {out}")
            self._written = out
            self.open_button.setVisible(openable)
            self.accept_button.hide()
            following = self.open_button if openable else self.reject_button
            following.setDefault(True)
            following.setFocus()

        self.run(partial(task, out), finish)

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
        lines = [f"• {text}" for text in self.offer_remedies(outcome.warnings)]
        if lines:
            lines.insert(0, counted(len(lines), "warning"))
        if outcome.table:
            heading, *rows = outcome.table
            self.table.clear()
            self.table.setHeaderItem(QTreeWidgetItem(list(heading)))
            self.table.addTopLevelItems([QTreeWidgetItem(list(cells)) for cells in rows])
            for place in range(len(heading)):
                self.table.resizeColumnToContents(place)
            self.table.show()
        self._show_details("\n".join([*lines, *details]))

    def show_error(self, message: str) -> None:
        """A long list of files scrolls, below its first line."""
        self.clear_result()
        headline, _, rest = self.offer_remedies([message])[0].partition("\n")
        self.error.setText(headline)
        self.error.show()
        self._show_details(rest)

    def clear_result(self) -> None:
        for part in (self.status, self.error, self.table, self.details, self.open_button):
            part.hide()
        self.offer_remedies([])
        self._written = None
        self.accept_button.show()
        self.accept_button.setDefault(True)

    def reject(self) -> None:
        """Cancel the work under way, or else close."""
        if self._job.is_running:
            self._job.cancel()
        else:
            super().reject()

    def form_changed(self, name: str) -> None:
        """A finished job can then be run again."""
        if self._written:
            self.clear_result()

    def showEvent(self, event: QShowEvent) -> None:
        self.grow()
        super().showEvent(event)

    def grow(self) -> None:
        """Make room for what has been added, as far as the screen allows."""
        self._top.updateGeometry()
        self.resize_within_screen(
            self.width(), max(self.height(), min(self.sizeHint().height(), _MOST_HEIGHT))
        )

    def _job_ended(self) -> None:
        self.status.hide()
        self._set_busy(False)
        self.accept_button.setFocus()

    def _set_busy(self, busy: bool) -> None:
        self.bar.setVisible(busy)
        self.reject_button.retitle("Cancel" if busy else "Close")
        self._inputs.setEnabled(not busy)
        self.accept_button.setEnabled(not busy)

    def _show_progress(self, step: Step) -> None:
        self._say(str(step))
        self.bar.show_share(step.share)

    def _say(self, text: str) -> None:
        self.status.setText(text)
        self.status.show()

    def _show_details(self, text: str) -> None:
        self.details.setPlainText(text)
        self.details.setVisible(bool(text))
        self.grow()
