"""Follow the undecided findings, likeliest error first."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np

from hbb2obb_gui.core.boxes import Bounds, Box
from hbb2obb_gui.core.geometry import Mask
from hbb2obb_gui.findings.compare import NONE, Kind
from hbb2obb_gui.review.document import same_boxes
from hbb2obb_gui.review.image_review import ImageReview
from hbb2obb_gui.review.index.index import FindingIndex
from hbb2obb_gui.review.index.table import Rows
from hbb2obb_gui.store.records import WHOLE_IMAGE


@dataclass(frozen=True, slots=True)
class Target:
    """A finding or, with no kind, a hand-drawn box. Unlike an index, it outlives changes to its image."""

    image: str
    kind: Kind | None
    box: Bounds
    class_id: int
    hint: int = field(default=NONE, compare=False)  # Its index when made, to tell equal boxes apart.
    suggested: int = NONE  # The class suggested for an unlike box. A new suggestion makes a new target.

    @classmethod
    def of(cls, review: ImageReview, finding: int) -> "Target":
        subject, kind = review.comparison.subjects.at(finding), review.kind_of(finding)
        suggested = int(review.comparison.proposals.classes[finding]) if kind is Kind.UNLIKE else NONE
        return cls(review.image, kind, _as_indexed(subject), subject.class_id, finding, suggested)

    @classmethod
    def of_box(cls, review: ImageReview, box: int) -> "Target":
        subject = review.comparison.boxes.at(box)
        return cls(review.image, None, _as_indexed(subject), subject.class_id, box)

    @classmethod
    def of_row(cls, image: str, row: Rows) -> "Target":
        kind = Kind(int(row["kind"]))
        suggested = int(row["proposed_class"]) if kind is Kind.UNLIKE else NONE
        return cls(image, kind, tuple(row["box"].tolist()), int(row["class_id"]), suggested=suggested)

    @classmethod
    def of_image(cls, image: str) -> "Target":
        return cls(image, None, WHOLE_IMAGE, NONE)

    def finding_in(self, review: ImageReview) -> int | None:
        """The finding of its kind that fits it best."""
        if self.kind is None:
            return None
        if 0 <= self.hint < len(review.comparison) and self == Target.of(review, self.hint):
            return self.hint
        found = review.find(self.kind, np.array(self.box), self.class_id)
        return found if found is not None and Target.of(review, found).suggested == self.suggested else None

    def box_in(self, review: ImageReview) -> int | None:
        """The hand-drawn box that it is about."""
        found = review.comparison
        if (finding := self.finding_in(review)) is not None:
            return None if found.box[finding] == NONE else int(found.box[finding])
        if 0 <= self.hint < len(found.boxes) and self == Target.of_box(review, self.hint):
            return self.hint
        same = np.flatnonzero(same_boxes(found.boxes, Box(self.class_id, np.array(self.box))))
        return int(same[0]) if len(same) else None


def _as_indexed(box: Box) -> Bounds:
    """Rounded to the index's 32-bit floats, so that a target equals the one made from its row."""
    xc, yc, width, height = box.bounds.astype(np.float32).tolist()
    return xc, yc, width, height


class Queue:
    """The next target is chosen only when it is asked for, so a new ranking never moves what is on screen."""

    def __init__(self, index: FindingIndex) -> None:
        self._index = index
        self.trail: list[Target] = []
        self._seen: set[Target] = set()

    def upcoming(
        self,
        hidden_kinds: Collection[int] = (),
        hidden_classes: Collection[int] = (),
        images: Mask | None = None,
    ) -> Iterator[Target]:
        """`images` marks, by number, those that the queue keeps to."""
        for band in self._index.queue():
            hidden = np.isin(band["kind"], list(hidden_kinds))
            hidden |= np.isin(band["class_id"], list(hidden_classes))
            if images is not None:
                hidden |= ~images[band["image"]]
            for place in np.flatnonzero(~hidden):
                target = Target.of_row(self._index.images[band["image"][place]], band[place])
                if target not in self._seen:
                    yield target

    def visit(self, target: Target) -> None:
        self._seen.add(target)
        if target not in self.trail[-1:]:
            self.trail.append(target)

    def pass_over(self, target: Target) -> None:
        self._seen.add(target)

    def step_back(self, current: Target | None) -> Target | None:
        """The target visited before. The current one becomes upcoming again."""
        if current in self.trail[-1:]:
            if len(self.trail) == 1:
                return None
            self._seen.discard(self.trail.pop())
        return self.trail[-1] if self.trail else None

    def start_over(self) -> None:
        """Let the skipped targets come up again."""
        self._seen.clear()
