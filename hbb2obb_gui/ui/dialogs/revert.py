"""Take the labels and decisions of one image, or of the whole dataset, back to a restore point."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtWidgets import QWidget

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.messages import joined
from hbb2obb_gui.core.progress import SILENT, Progress
from hbb2obb_gui.core.words import listed, minute
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.store.history import ORIGINALS, RestorePoint
from hbb2obb_gui.tasks.rewrite.restore import RestorePlan, apply_restore, plan_restore
from hbb2obb_gui.ui.dialogs.base import Dialog, Scrolling
from hbb2obb_gui.ui.widgets import Chooser, ElidedLabel, column, plain_label


class RevertDialog(Dialog):
    """Opening it saves. It is accepted after the revert."""

    def __init__(
        self,
        parent: QWidget | None,
        review: Review,
        image: str | None,
        wait_for: Callable[[Callable[[Progress], Any]], Any] = lambda task: task(SILENT),
        point: int | None = None,
    ) -> None:
        """With no `image` it is for the whole dataset, and starts at `point` or else at the newest."""
        title, verb = ("Revert", "Revert") if image else ("Restore the dataset", "Restore")
        super().__init__(parent, title, verb, "restore")
        self._wait_for, self._review, self._image = wait_for, review, image
        self._plan: RestorePlan | None = None
        heading = ElidedLabel("heading")
        heading.show_text(f"Take {image or 'the whole dataset'} back to")
        self.point = Chooser("Restore point", {0: "The originals"})
        self.summary = plain_label(wrap=True)
        self.accept_button.setDefault(bool(image))  # A stray Enter must not take the whole dataset back.
        self.lay_out(heading, self.point, Scrolling(column(self.summary, self.error, None)))
        self.resize(600, 220 if image else 300)
        self._points = [ORIGINALS]
        if image:
            self._show_plan()  # Saving may make a point, so this comes before the list.
        self._list_points()
        if not image:
            numbers = [each.number for each in self._points]
            self.point.setCurrentIndex(numbers.index(max(numbers) if point is None else point))
            self._show_plan()
        self.point.currentIndexChanged.connect(self._show_plan)

    def _list_points(self) -> None:
        history = self._review.store.history
        points = history.points()
        if self._image:
            written = history.files_by_point(self._review.documents.file_of(self._image))
            points = [point for point, files in written.items() if files]
        for point in reversed(points):
            self._points.append(point)
            self.point.addItem(f"Point {point.number}, {minute(point.time)}: before “{point.description}”")

    def _show_plan(self) -> None:
        point, images = self._points[self.point.currentIndex()], [self._image] if self._image else None
        try:
            plan = self._wait_for(lambda progress: plan_restore(self._review, point, images))
        except ReviewError as error:
            return self._show(None, "", error.message)
        summary = plan.summary
        if plan:
            summary += "" if self._image else self._what_goes_back(point)
            summary += (
                " Undo brings it all back." if plan.undoable else " The present state becomes a point too."
            )
        self._show(plan, summary, joined("\n", plan.warnings))

    def _what_goes_back(self, point: RestorePoint) -> str:
        undone = [f"“{each.description}”" for each in self._points[:0:-1] if each.number >= point.number]
        text = f"\n\nThat takes back {listed(undone)}, and every edit and decision made since, in any image."
        return text if undone else ""

    def _show(self, plan: RestorePlan | None, summary: str, warning: str) -> None:
        self._plan = plan
        self.summary.setText(summary)
        self.show_error(warning)
        self.accept_button.setEnabled(bool(plan))

    def submit(self) -> None:
        assert self._plan
        try:
            self._wait_for(partial(apply_restore, self._review, self._plan))
        except ReviewError:
            self._show_plan()  # The files may have changed since it was made.
            raise
        self.choose()
