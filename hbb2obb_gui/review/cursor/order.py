"""The two orders in which the cursor moves: the list of images, and the queue of findings."""

from collections.abc import Iterator

import numpy as np

from hbb2obb_gui.core.geometry import Indices, Mask
from hbb2obb_gui.findings.finding import Finding, Rows
from hbb2obb_gui.review.cursor.view import Filters
from hbb2obb_gui.review.index.index import FindingIndex


class ImageOrder:
    """The list of images, as the annotator has sorted and filtered it. D and A follow it."""

    def __init__(self, index: FindingIndex) -> None:
        self._index = index
        self.numbers: Indices = np.empty(0, np.intp)  # By row: the image's number in the index.
        self._rows: Indices = np.empty(0, np.intp)  # By image number; -1 where a filter hides it.

    def __len__(self) -> int:
        return len(self.numbers)

    def set(self, numbers: Indices) -> None:
        self.numbers, self._rows = numbers, np.full(len(self._index.images), -1)
        self._rows[numbers] = np.arange(len(numbers))

    def row_of(self, image: str) -> int | None:
        """None where a filter hides it."""
        number = self._index.numbers.get(image, len(self._rows))
        return int(self._rows[number]) if number < len(self._rows) and self._rows[number] >= 0 else None

    @property
    def listed(self) -> Mask | None:
        """Which images the list shows; None if it shows all."""
        if len(self.numbers) == len(self._rows) or len(self._rows) < len(self._index.images):
            return None
        return self._rows >= 0

    def neighbours(self, image: str, direction: int) -> Iterator[str]:
        """The images after, or before, this one."""
        number, here = self._index.numbers.get(image), self.row_of(image)
        if number is None:
            return
        if here is not None:
            start = here + direction
        else:  # A filter hides it: go on from where it would stand by name.
            later = np.flatnonzero(self.numbers > number)
            start = (int(later[0]) if len(later) else len(self)) - (direction < 0)
        for row in range(start, len(self) if direction > 0 else -1, direction):
            yield self._index.images[self.numbers[row]]

    def others_from(self, image: str) -> Indices:
        """The numbers of all the other images, from the next one round to the previous."""
        here = self.row_of(image)
        return self.numbers if here is None else np.roll(self.numbers, -here)[1:]


class Queue:
    """The next finding is chosen only on demand, so a new ranking never moves what is on screen."""

    def __init__(self, index: FindingIndex) -> None:
        self._index = index
        self.trail: list[Finding] = []
        self._seen: set[Finding] = set()

    def upcoming(self, filters: Filters, images: Mask | None) -> Iterator[Finding]:
        """`images` marks, by number, those that the queue keeps to."""

        def is_shown(rows: Rows) -> Mask:
            allowed = filters.allow(rows["kind"], rows["class_id"])
            return allowed if images is None else allowed & images[rows["image"]]

        return (each for each in self._index.queue(is_shown) if each not in self._seen)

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
