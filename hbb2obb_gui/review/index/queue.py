"""Follow the undecided findings, likeliest error first."""

from collections.abc import Collection, Iterator

import numpy as np

from hbb2obb_gui.core.geometry import Mask
from hbb2obb_gui.findings.finding import Finding
from hbb2obb_gui.review.index.index import FindingIndex


class Queue:
    """The next finding is chosen only on demand, so a new ranking never moves what is on screen."""

    def __init__(self, index: FindingIndex) -> None:
        self._index = index
        self.trail: list[Finding] = []
        self._seen: set[Finding] = set()

    def upcoming(
        self,
        hidden_kinds: Collection[int] = (),
        hidden_classes: Collection[int] = (),
        images: Mask | None = None,
    ) -> Iterator[Finding]:
        """`images` marks, by number, those that the queue keeps to."""
        for band in self._index.queue():
            hidden = np.isin(band["kind"], list(hidden_kinds))
            hidden |= np.isin(band["class_id"], list(hidden_classes))
            if images is not None:
                hidden |= ~images[band["image"]]
            for place in np.flatnonzero(~hidden):
                finding = Finding(self._index.images[band["image"][place]], band[place])
                if finding not in self._seen:
                    yield finding

    def visit(self, finding: Finding) -> None:
        self._seen.add(finding)
        if finding not in self.trail[-1:]:
            self.trail.append(finding)

    def pass_over(self, finding: Finding) -> None:
        self._seen.add(finding)

    def step_back(self, current: Finding | None) -> Finding | None:
        """The finding visited before. The current one becomes upcoming again."""
        if current in self.trail[-1:]:
            if len(self.trail) == 1:
                return None
            self._seen.discard(self.trail.pop())
        return self.trail[-1] if self.trail else None

    def start_over(self) -> None:
        """Let the skipped findings come up again."""
        self._seen.clear()
