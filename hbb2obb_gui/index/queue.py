"""Follow the undecided findings, likeliest error first, and keep the answers that teach the ranking."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.boxes import Bounds
from hbb2obb_gui.findings.compare import Kind
from hbb2obb_gui.geometry import Mask
from hbb2obb_gui.index.index import FINDING
from hbb2obb_gui.index.table import Rows
from hbb2obb_gui.ranking.evidence import NO_EVIDENCE
from hbb2obb_gui.ranking.ranker import Evidence
from hbb2obb_gui.review.document import SAME_BOX_PIXELS
from hbb2obb_gui.review.image_review import ImageReview

RECENT_ANSWERS = 30
_ROWS_AT_ONCE = 256


class Target(NamedTuple):
    """A finding or, with no kind, a hand-drawn box. Unlike an index, it outlives changes to its image."""

    image: str
    kind: Kind | None
    box: Bounds
    class_id: int

    @classmethod
    def of(cls, review: ImageReview, finding: int) -> "Target":
        subject = review.comparison.subjects.at(finding)
        bounds = tuple(subject.bounds.astype(np.float32).tolist())
        return cls(review.image, review.kind_of(finding), bounds, subject.class_id)

    def finding_in(self, review: ImageReview) -> int | None:
        return None if self.kind is None else review.find(self.kind, np.array(self.box), self.class_id)

    def box_in(self, review: ImageReview) -> int | None:
        """The hand-drawn box that it is about."""
        distance = np.abs(review.comparison.boxes.rows() - (self.class_id, *self.box)).max(axis=1)
        return int(distance.argmin()) if (distance < SAME_BOX_PIXELS).any() else None


class Queue:
    """The next item is chosen only when it is asked for, so a new ranking never moves what is on screen."""

    def __init__(self, images: list[str]) -> None:
        self._images = images
        self.rows: Rows = np.zeros(0, FINDING)  # Undecided findings by falling priority; may lag a little.
        self.orphans: list[str] = []  # Label files with no image: sure errors, with nothing to show.
        self.trail: list[Target] = []
        self._seen: set[Target] = set()

    @property
    def errors_left(self) -> float:
        return float(self.rows["priority"].sum()) + len(self.orphans)

    def upcoming(
        self, hidden_kinds: Collection[int], hidden_classes: Collection[int], images: Mask | None = None
    ) -> Iterator[Target]:
        """`images` marks, by number, those that the queue keeps to."""
        rows = self.rows
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = rows[start : start + _ROWS_AT_ONCE]
            hidden = np.isin(part["kind"], list(hidden_kinds)) | np.isin(
                part["class_id"], list(hidden_classes)
            )
            if images is not None:
                hidden |= ~images[part["image"]]
            for row in part[~hidden]:
                box = tuple(row["box"].tolist())
                item = Target(self._images[row["image"]], Kind(row["kind"]), box, int(row["class_id"]))
                if item not in self._seen:
                    yield item

    def visit(self, item: Target) -> None:
        self._seen.add(item)
        if item not in self.trail[-1:]:
            self.trail.append(item)

    def pass_over(self, item: Target) -> None:
        self._seen.add(item)

    def step_back(self, current: Target | None) -> Target | None:
        """The item visited before. The current one becomes upcoming again."""
        if current in self.trail[-1:]:
            if len(self.trail) == 1:
                return None
            self._seen.discard(self.trail.pop())
        return self.trail[-1] if self.trail else None

    def start_over(self) -> None:
        """Let the skipped items come up again."""
        self._seen.clear()


class Answers:
    """Whether each finding proved a real error. An answer counts while its undo step is done."""

    def __init__(self) -> None:
        self._steps: list[tuple[int, Evidence, Mask]] = []

    def add(self, step: int, evidence: Evidence, was_error: Mask) -> None:
        self._steps = [entry for entry in self._steps if entry[0] < step]
        self._steps.append((step, evidence, was_error))

    def up_to(self, step: int) -> tuple[Evidence, Mask]:
        done = [entry for entry in self._steps if entry[0] <= step]
        return (
            np.concatenate([NO_EVIDENCE, *(evidence for _, evidence, _ in done)]),
            np.concatenate([np.empty(0, bool), *(was_error for _, _, was_error in done)]),
        )

    def recent(self, step: int) -> tuple[int, int]:
        """The real errors among the latest answers, and the number of those answers."""
        latest: list[bool] = []
        for number, _, was_error in reversed(self._steps):
            if len(latest) >= RECENT_ANSWERS:
                break
            if number <= step:
                latest += was_error[::-1][: RECENT_ANSWERS - len(latest)].tolist()
        return sum(latest), len(latest)
