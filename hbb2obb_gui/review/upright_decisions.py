"""What was decided on the upright boxes isn't asked again among their fits."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from hbb2obb_gui.core.boxes import rounded
from hbb2obb_gui.core.geometry import iou, solid
from hbb2obb_gui.findings.compare import Kind
from hbb2obb_gui.findings.fits import BoxConversion
from hbb2obb_gui.review.image_review import SAME_FINDING_IOU, SETTLED_BY_EDIT
from hbb2obb_gui.store.journal import Journal
from hbb2obb_gui.store.records import Decision, of_type

_SHARED_KINDS = {kind.key for kind in Kind if kind not in (Kind.FIT, Kind.DISPUTED)}


class UprightDecisions:
    """They are read, never copied, so an answer that is given or undone after `orient` counts too."""

    def __init__(self, journal: Journal, label_set: str) -> None:
        self.journal = journal.of(label_set)

    def stamps(self, images: Sequence[str]) -> dict[str, object]:
        return self.journal.stamps(images)

    def on_fits(self, image: str, conversions: Sequence[BoxConversion]) -> tuple[Decision, ...]:
        """The answers about an upright box are moved to its fit. Those about an extra stay where they are."""
        places = [each.written.bounds for each in conversions if each.written]
        uprights = solid(np.reshape([each.upright.bounds for each in conversions if each.written], (-1, 4)))
        moved = []
        for decision in self._answers(image):
            overlap = iou(uprights, solid(np.array(decision.box)))
            if decision.kind != Kind.EXTRA.key and overlap.max(initial=0) >= SAME_FINDING_IOU:
                moved.append(replace(decision, box=rounded(places[overlap.argmax()])))
            else:
                moved.append(decision)
        return tuple(moved)

    def _answers(self, image: str) -> list[Decision]:
        answers = []
        for decision in of_type(self.journal.records(image), Decision):
            if decision.kind is None:  # An edit. As it stands, it would settle the fit too.
                kinds = (kind.key for kind in SETTLED_BY_EDIT if kind is not Kind.FIT)
                answers += [replace(decision, kind=kind) for kind in kinds]
            elif (
                decision.kind in _SHARED_KINDS and decision.verdict.settles and not decision.is_answer_by_edit
            ):
                answers.append(replace(decision, answer=None))
        return answers
