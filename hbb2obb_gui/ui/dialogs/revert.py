"""File → Revert: take one image's labels and decisions back to a restore point."""

import time
from collections.abc import Callable
from functools import partial
from operator import call
from typing import Any

from PySide6.QtWidgets import QComboBox, QDialog, QWidget

from hbb2obb_gui.errors import ReviewError
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.rewrite.restore import RestorePlan, apply_restore, plan_restore
from hbb2obb_gui.store.history import ORIGINALS
from hbb2obb_gui.ui.widgets import ElidedLabel, button, column, named, plain_label, row


class RevertDialog(QDialog):
    """Opening it saves. `accepted` follows the revert."""

    def __init__(
        self,
        parent: QWidget | None,
        session: Session,
        image: str,
        with_files: Callable[[Callable[[], Any]], Any] = call,
    ) -> None:
        super().__init__(parent)
        self._with_files = with_files
        self._session, self._image, self._points = session, image, [ORIGINALS]
        self._plan: RestorePlan | None = None
        self.setWindowTitle("Revert")
        heading = ElidedLabel("heading")
        heading.show_text(f"Take {image} back to")
        self.point = named(QComboBox(), "Restore point")
        self.point.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.point.addItem("The originals")
        self.summary, self.warning = plain_label(wrap=True), plain_label(role="error", wrap=True)
        self.revert = button("Revert", self._revert)
        self.revert.setDefault(True)
        buttons = row(None, self.revert, button("Cancel", self.reject))
        parts = (heading, self.point, self.summary, self.warning, None, buttons)
        self.setLayout(column(*parts, margin=14, spacing=8))
        self.resize(540, 170)
        self._show_plan()  # Saving may make a point, so this comes before the list.
        self._list_points()
        self.point.currentIndexChanged.connect(self._show_plan)

    def _list_points(self) -> None:
        written = self._session.store.history.files_by_point(self._session.documents.file_of(self._image))
        for point in reversed([point for point, files in written.items() if files]):
            self._points.append(point)
            made = time.strftime("%Y-%m-%d %H:%M", time.localtime(point.time))
            self.point.addItem(f"Point {point.number}, {made}: before “{point.description}”")

    def _show_plan(self) -> None:
        try:
            point = self._points[self.point.currentIndex()]
            plan = self._with_files(partial(plan_restore, self._session, point, [self._image]))
        except ReviewError as error:
            return self._show(None, "", str(error))
        way_back = " Undo brings it all back." if plan.undoable else " The present state becomes a point too."
        self._show(plan, plan.summary + (way_back if plan else ""), "\n".join(plan.warnings))

    def _show(self, plan: RestorePlan | None, summary: str, warning: str) -> None:
        self._plan = plan
        self.summary.setText(summary)
        self.warning.setText(warning)
        self.warning.setVisible(bool(warning))
        self.revert.setEnabled(bool(plan))

    def _revert(self) -> None:
        if not self._plan:
            return
        try:
            self._with_files(partial(apply_restore, self._session, self._plan))
        except ReviewError as error:
            self._show_plan()
            return self._show(self._plan, self.summary.text(), str(error))
        self.accept()
