"""Renumber, join or delete the dataset's classes."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtWidgets import QPlainTextEdit, QWidget

from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.tasks.rewrite.preparation import save_everything
from hbb2obb_gui.tasks.rewrite.remap.census import Census, take_census
from hbb2obb_gui.tasks.rewrite.remap.plan import RemapPlan, apply_remap, plan_remap
from hbb2obb_gui.ui.dialogs.base import Dialog
from hbb2obb_gui.ui.dialogs.class_tables import MappingTable
from hbb2obb_gui.ui.jobs import QtJob
from hbb2obb_gui.ui.remedies import for_window
from hbb2obb_gui.ui.widgets import ProgressBar, button, named, plain_label

_INTRO = (
    "Choose each class's new id. Classes with one id are joined, under the first one's name. "
    "Every split changes, and a restore point is made first."
)


class RemapDialog(Dialog):
    """It reads the label files, so the window saves first. It is accepted after the remap."""

    def __init__(self, parent: QWidget | None, review: Review) -> None:
        super().__init__(parent, "Remap classes", "Remap", "remap")
        self._review = review
        self._census: Census | None = None
        self._applying = False
        self.table = MappingTable(review.dataset.names.by_id)
        self.table.edited.connect(self._plan)
        self.preview = named(QPlainTextEdit(readOnly=True, tabChangesFocus=True), "What will change")
        self.preview.setMaximumHeight(self.fontMetrics().lineSpacing() * 7)
        self.bar, self.close_gaps = ProgressBar(), button("Close the gaps", self._close_gaps)
        self.accept_button.setDefault(False)  # A stray Enter must not rewrite the dataset.
        self.accept_button.setProperty("role", "primary")
        parts = plain_label(_INTRO, wrap=True), self.table, self.preview, self.error, self.bar
        self.lay_out(*parts, buttons=[self.close_gaps])
        self.resize_within_screen(680, 540)
        self._job = QtJob(self)
        self._job.progressed.connect(lambda step: self.bar.show_share(step.share))
        self._job.ended.connect(self.bar.hide)
        self._job.failed.connect(self._fail)
        self._job.cancelled.connect(lambda: self._fail("Stopped. Nothing was changed."))
        self.finished.connect(self._job.stop)

        self.table.show_counts(review.index.class_counts())
        self.preview.setPlainText("Reading the label files…")
        self._run(partial(take_census, review), self._counted)

    def reject(self) -> None:
        if self._applying:
            self._job.cancel()  # The dialog stays until the files are back, or the remap has ended.
        else:
            super().reject()

    def _run(self, task: Callable[[Progress], Any], then: Callable[[Any], None]) -> None:
        self.accept_button.setEnabled(False)
        self.show_error("")
        self._job.start(task, then)

    def _counted(self, census: Census) -> None:
        self.table.show_counts(census.counts)
        self._census = census
        self._plan()

    def _close_gaps(self) -> None:
        mapping = self.table.mapping()
        closed = {target: place for place, target in enumerate(sorted(set(mapping.values())))}
        self.table.fill({each: closed[target] for each, target in mapping.items()})

    def _plan(self) -> None:
        if census := self._census:
            given = self.table.mapping()
            self._run(lambda _: plan_remap(self._review, census, given, drop_unlisted=True), self._planned)

    def _planned(self, plan: RemapPlan) -> None:
        table = self.table
        for old, _, new, new_name, _ in plan.moves:
            outcome = "deleted" if new is None else f"{new}  {new_name}"
            table.show_text(table.classes.index(old), table.OUTCOME, outcome, muted=new == old)
        warnings = [f"Warning: {for_window(warning)}" for warning in plan.warnings] if plan else []
        self.preview.setPlainText("\n".join([plan.summary, *warnings]))
        deleted = sum(move.boxes for move in plan.moves if move.new is None)
        text = f"Remap and delete {counted(deleted, 'box', 'boxes')}" if deleted else "Remap"
        self.accept_button.retitle(text)
        self.accept_button.setEnabled(bool(plan))

    def submit(self) -> None:
        review, given, previewed = self._review, self.table.mapping(), self._census

        def task(progress: Progress) -> Census | None:
            census = take_census(review, progress)
            if previewed is None or (census.counts, census.others.classes) != (
                previewed.counts,
                previewed.others.classes,
            ):
                return census
            apply_remap(review, plan_remap(review, census, given, drop_unlisted=True), progress)
            return None

        save_everything(review)
        self._set_applying(True)
        self._run(task, self._applied)
        self.bar.show()

    def _applied(self, other_census: Census | None) -> None:
        self._set_applying(False)
        if other_census:  # The preview showed other counts, so it must be confirmed again.
            self._counted(other_census)
            changed = "The labels have changed meanwhile, so nothing was done. Check the new counts."
            self.show_error(changed)
        else:
            self.choose()

    def _fail(self, message: str) -> None:
        self.accept_button.setEnabled(self._applying)
        if not self._applying:
            self.preview.clear()
        self._set_applying(False)
        self.show_error(message)

    def _set_applying(self, applying: bool) -> None:
        self._applying = applying
        self.table.setEnabled(not applying)
        self.close_gaps.setEnabled(not applying)
