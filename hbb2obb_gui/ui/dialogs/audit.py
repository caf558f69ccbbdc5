"""Review → Audit: draw the sample, and show the result so far."""

from functools import partial

from hbb2obb_gui.core.options import Number, Spec
from hbb2obb_gui.store.settings import AUDIT_BOUND
from hbb2obb_gui.tasks.team.audit import audit_of
from hbb2obb_gui.ui.dialogs.base import Dialog
from hbb2obb_gui.ui.dialogs.fields import Fields
from hbb2obb_gui.ui.review.controller import Controller
from hbb2obb_gui.ui.widgets import plain_label

_WHAT = (
    "The queue finds errors, but can't say how many are left. In each image of a random sample, "
    "check every box, look for objects with none, fix what is wrong, and mark the image as checked."
)
_GOING_ON = "Raise the number to add images. Another seed starts a new audit."
_RATE = Number(float, 0.001, 0.5, step=0.005, suffix="%")


class AuditDialog(Dialog):
    def __init__(self, controller: Controller) -> None:
        self._controller, review, index = controller, controller.review, controller.index
        audit = controller.wait_for(lambda progress: audit_of(review))
        super().__init__(controller.widget, "Audit", "Go on" if audit else "Start")
        self.reject_button.retitle("Close")
        size = Number(int, 1, max(1, len(index.images) - index.totals["left_out"]))
        specs = {
            "sampled": Spec(60, size, "how many images to check", "Images in the sample"),
            "seed": Spec(0, Number(int, 0), "it decides which images are drawn", "Seed"),
            "bound": Spec(
                AUDIT_BOUND.get(review.store), _RATE, "of errors", "Rate that you want to stay under"
            ),
        }
        self.fields = Fields(specs, {"sampled": audit.sampled, "seed": audit.seed} if audit else {})
        self.fields["bound"].setKeyboardTracking(False)
        self.fields["bound"].valueChanged.connect(self._set_bound)
        self.result_text = plain_label(audit.text if audit else "", "heading", wrap=True)
        so_far = [self.result_text, plain_label(_GOING_ON, "muted", wrap=True)] if audit else []
        self.lay_out(plain_label(_WHAT, "muted", wrap=True), *so_far, self.fields.form(), self.error)
        self.setMinimumWidth(560)

    def submit(self) -> None:
        controller, size, seed = self._controller, self.fields.value("sampled"), self.fields.value("seed")
        controller.run(controller.editor.commit, partial(controller.review.draw_sample, size, seed), size)
        if controller.review.images_to_audit:
            self.choose()
        else:
            self.reject()

    def _set_bound(self) -> None:
        review = self._controller.review
        AUDIT_BOUND.set(review.store, round(self.fields.value("bound"), 3))
        if self.result_text.text() and (audit := audit_of(review)):
            self.result_text.setText(audit.text)
