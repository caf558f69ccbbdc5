"""Renumber, join or delete the dataset's classes."""

from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QWidget

from hbb2obb_gui.core.errors import ReviewError, message_of
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.review.index.index import FindingIndex
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.tasks.rewrite.preparation import save_everything
from hbb2obb_gui.tasks.rewrite.remap.census import Census, take_census
from hbb2obb_gui.tasks.rewrite.remap.plan import RemapPlan, apply_remap, plan_remap
from hbb2obb_gui.ui.dialogs.class_tables import MappingTable, class_title
from hbb2obb_gui.ui.dialogs.forms import progress_bar, resize_within_screen, retitle, show_progress
from hbb2obb_gui.ui.dialogs.messages import RemedyButtons, error_label
from hbb2obb_gui.ui.jobs import QtJob
from hbb2obb_gui.ui.remedies import for_window
from hbb2obb_gui.ui.widgets import button, column, named, plain_label, row

_INTRO = (
    "Choose each class's new id. Classes with one id are joined, under the first one's name. "
    "Every split changes, and a restore point is made first."
)


class RemapDialog(QDialog):
    """After `remapped`, whatever was worked out from the labels is stale."""

    remapped = Signal()

    def __init__(self, parent: QWidget | None, review: Review, index: FindingIndex) -> None:
        super().__init__(parent)
        self._review, self._names = review, review.dataset.names.by_id
        self._census: Census | None = None
        self._job: QtJob | None = None
        self._applying = False

        self.setWindowTitle("Remap classes")
        self.table = MappingTable("Classes", ("Class", "Boxes", "New id", "Becomes"), "Delete its boxes")
        self.table.edited.connect(self._plan)
        self.preview = named(QPlainTextEdit(readOnly=True, tabChangesFocus=True), "What will change")
        self.preview.setMaximumHeight(self.fontMetrics().lineSpacing() * 7)
        self.error, self._remedies, self.bar = error_label(), RemedyButtons(self, "remap"), progress_bar()
        self.close_gaps = button("Close the gaps", self._close_gaps)
        self.apply = button("Remap", self._apply)
        self.apply.setProperty("role", "primary")
        buttons = row(self.close_gaps, None, self.apply, button("Cancel", self.reject))
        parts = plain_label(_INTRO, wrap=True), self.table, self.preview, self.error, self._remedies, self.bar
        self.setLayout(column(*parts, buttons, margin=14, spacing=8))
        resize_within_screen(self, 680, 540)

        self._show_counts(index.class_counts())
        self.preview.setPlainText("Reading the label files…")
        try:
            save_everything(review)
        except ReviewError as error:
            self._fail(message_of(error))
        else:
            self._run(lambda progress: take_census(review, progress), self._counted)

    def done(self, result: int) -> None:
        if self._job and self._applying:
            return self._job.cancel()  # The dialog stays until the files are back, or the remap has ended.
        if self._job:
            self._job.stop()
        super().done(result)

    def _run(self, task: Callable[[Progress], Any], then: Callable[[Any], None]) -> None:
        if self._job:
            self._job.stop()
        self.apply.setEnabled(False)
        self._remedies.show_in(self.error, "")
        self.bar.hide()
        job = self._job = QtJob(self, task)
        job.progressed.connect(lambda step: show_progress(self.bar, step))
        job.succeeded.connect(then)
        job.failed.connect(self._fail)
        job.cancelled.connect(lambda: self._fail("Stopped. Nothing was changed."))
        job.start()

    def _show_counts(self, counts: Mapping[int, int]) -> None:
        table, classes = self.table, {*self._names, *counts}
        table.offer({each: self._target_title(each) for each in {*classes, *range(len(classes))}})
        for class_id in table.lacking(classes):
            table.add_source(class_id, class_title(class_id, self._names), class_id)
        for position, class_id in enumerate(table.classes):
            table.show_text(position, table.COUNT, f"{counts.get(class_id, 0):,}")

    def _target_title(self, class_id: int) -> str:
        return f"{class_id}  (now {self._names[class_id]})" if class_id in self._names else str(class_id)

    def _counted(self, census: Census) -> None:
        self._show_counts(census.counts)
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
        retitle(self.apply, text)
        self.apply.setEnabled(bool(plan))

    def _apply(self) -> None:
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

        try:
            save_everything(review)
        except ReviewError as error:
            return self._fail(message_of(error))
        self._set_applying(True)
        self._run(task, self._applied)

    def _applied(self, other_census: Census | None) -> None:
        self._set_applying(False)
        if other_census:  # The preview showed other counts, so it must be confirmed again.
            self._counted(other_census)
            changed = "The labels have changed meanwhile, so nothing was done. Check the new counts."
            self._remedies.show_in(self.error, changed)
        else:
            self.accept()
            self.remapped.emit()

    def _fail(self, message: str) -> None:
        self.apply.setEnabled(self._applying)
        if not self._applying:
            self.preview.clear()
        self._set_applying(False)
        self.bar.hide()
        self._remedies.show_in(self.error, message)

    def _set_applying(self, applying: bool) -> None:
        self._applying = applying
        self.table.setEnabled(not applying)
        self.close_gaps.setEnabled(not applying)
