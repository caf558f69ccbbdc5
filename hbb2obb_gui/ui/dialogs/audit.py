"""Review → Audit: draw the sample, and show the result so far."""

from functools import partial

from PySide6.QtWidgets import QDialog, QDoubleSpinBox, QSpinBox, QWidget

from hbb2obb_gui.review.cursor.committing import commit
from hbb2obb_gui.store.settings import AUDIT_BOUND
from hbb2obb_gui.tasks.team.audit import audit_of
from hbb2obb_gui.ui.dialogs.forms import form
from hbb2obb_gui.ui.review.controller import Controller
from hbb2obb_gui.ui.widgets import column, dialog_buttons, plain_label

_WHAT = (
    "The queue finds errors, but can't say how many are left. In each image of a random sample, "
    "check every box, look for objects with none, fix what is wrong, and mark the image as checked."
)
_USUAL_SIZE = 60


class AuditDialog(QDialog):
    def __init__(self, parent: QWidget, controller: Controller) -> None:
        super().__init__(parent)
        self.setWindowTitle("Audit")
        self._controller, store = controller, controller.review.store
        self._audit = audit = controller.wait_for(lambda progress: audit_of(controller.review))
        self.images = QSpinBox(
            minimum=1, maximum=len(controller.index.images) - controller.index.totals["left_out"]
        )
        self.images.setValue(audit.sampled if audit else _USUAL_SIZE)
        self.seed = QSpinBox(maximum=999_999)
        self.seed.setValue(audit.seed if audit else 0)
        self.bound = QDoubleSpinBox(minimum=0.1, maximum=50, decimals=1, suffix="%")
        self.bound.setKeyboardTracking(False)
        self.bound.setValue(100 * AUDIT_BOUND.get(store))
        self.result_text = plain_label(audit.text if audit else "", "heading", wrap=True)
        self.result_text.setVisible(bool(audit))
        fields = form(
            {
                "Images in the sample": self.images,
                "Seed": self.seed,
                "Rate that you want to stay under": self.bound,
            }
        )
        more = plain_label(
            "Raise the number to add images. Another seed starts a new audit.", "muted", wrap=True
        )
        more.setVisible(bool(audit))
        buttons = dialog_buttons(self, "Go on" if audit else "Start", "Close")
        self.setLayout(
            column(
                plain_label(_WHAT, "muted", wrap=True),
                self.result_text,
                fields,
                more,
                buttons,
                margin=14,
                spacing=12,
            )
        )
        self.setMinimumWidth(560)
        self.bound.valueChanged.connect(self._set_bound)

    def accept(self) -> None:
        controller = self._controller
        size = self.images.value()
        controller.run(
            commit, controller.cursor, partial(controller.review.draw_sample, size, self.seed.value()), size
        )
        if controller.review.images_to_audit:
            super().accept()
        else:
            self.reject()

    def _set_bound(self, percent: float) -> None:
        review = self._controller.review
        AUDIT_BOUND.set(review.store, round(percent / 100, 3))
        if self._audit and (audit := audit_of(review)):
            self.result_text.setText(audit.text)
