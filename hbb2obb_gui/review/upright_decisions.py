"""What was decided on the upright boxes isn't asked again among their fits."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from hbb2obb_gui.core.boxes import rounded
from hbb2obb_gui.core.geometry import SAME_BOX_IOU, at_least_a_pixel, iou
from hbb2obb_gui.findings.fits import OrientedFit
from hbb2obb_gui.findings.kinds import Accept, Kind, finding_kinds
from hbb2obb_gui.store.journal import Journal
from hbb2obb_gui.store.records import Decision, of_type


class UprightDecisions:
    """They are read, never copied, so an answer that is given or undone after `orient` counts too."""

    def __init__(self, journal: Journal, label_set: str) -> None:
        self.journal = journal.of(label_set)

    def stamps(self, images: Sequence[str]) -> dict[str, object]:
        return self.journal.stamps(images)

    def on_fits(self, image: str, oriented_fits: Sequence[OrientedFit]) -> tuple[Decision, ...]:
        """The answers about an upright box are moved to its fit. Those about an extra stay where they are."""
        places = [each.written.bounds for each in oriented_fits if each.written]
        uprights = at_least_a_pixel(
            np.reshape([each.upright.bounds for each in oriented_fits if each.written], (-1, 4))
        )
        moved = []
        for decision in self._answers(image):
            overlap = iou(uprights, at_least_a_pixel(np.array(decision.box)))
            if Kind.named(decision.kind or "").is_about_a_box and overlap.max(initial=0) >= SAME_BOX_IOU:
                moved.append(replace(decision, box=rounded(places[overlap.argmax()])))
            else:
                moved.append(decision)
        return tuple(moved)

    def _answers(self, image: str) -> list[Decision]:
        shared = {
            kind.key: kind for kind in finding_kinds() if not kind.is_exact and kind.accept is not Accept.PICK
        }
        answers = []
        for decision in of_type(self.journal.records(image), Decision):
            if decision.kind is None:  # An edit. As it stands, it would settle the fit too.
                kinds = (key for key, kind in shared.items() if kind.settled_by_edit)
                answers += [replace(decision, kind=kind) for kind in kinds]
            elif decision.kind in shared and decision.verdict.settles and not decision.is_answer_by_edit:
                answers.append(replace(decision, answer=None))
        return answers
