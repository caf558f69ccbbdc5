"""Part of `Reviewer`: drawing an audit's sample, and going through it."""

import numpy as np

from hbb2obb_gui.review.audit_sample import sample_changes
from hbb2obb_gui.review.reviewer.deciding import Deciding
from hbb2obb_gui.review.reviewer.outcome import Event, reporting
from hbb2obb_gui.store.changes import AUDITED, LEFT_OUT, SAMPLED


class Auditing(Deciding):
    @property
    def is_to_audit(self) -> bool:
        mark = self.review.document.mark
        return bool(mark(SAMPLED) and not mark(AUDITED) and not mark(LEFT_OUT))

    @reporting
    def draw_sample(self, size: int, seed: int) -> None:
        """With the seed of the present audit, this enlarges its sample."""
        session, images = self._session, list(self._index.images)
        self._run_step(
            lambda progress: session.commit(
                "Drew the audit's sample", sample_changes(session, images, size, seed)
            ),
            size,
        )

    @property
    def images_to_audit(self) -> list[str]:
        summaries = self._index.summaries
        waiting = np.flatnonzero(summaries[SAMPLED] & ~summaries[AUDITED] & ~summaries[LEFT_OUT])
        return [self._index.images[number] for number in waiting.tolist()]

    @reporting
    def go_on_auditing(self) -> None:
        if image := self.image if self.is_to_audit else next(iter(self.images_to_audit), None):
            self.open(image)
        else:
            self._note(Event.AUDITED)
