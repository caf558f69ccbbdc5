"""Part of `Reviewer`: going from finding to finding, in the list's order or the queue's."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from hbb2obb_gui.core.geometry import Indices, Mask
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.review.index.queue import Target
from hbb2obb_gui.review.reviewer.outcome import Event, reporting
from hbb2obb_gui.review.reviewer.position import Position

MOST_LOOKED_AT = 30  # Images read in one key press, where the index lags behind.
NEAREST = 20  # This many of the next images are read, even where the index has no detections for them.
IMAGES_AHEAD = 3
ENOUGH_FOR_A_QUEUE = 200  # Images with detections.


class Navigation(Position):
    _order: Indices = np.empty(0, np.intp)
    _rows: Indices = np.empty(0, np.intp)  # By image number; -1 where a filter hides it.
    _direction = 1
    _awaits_queue = False

    @property
    def order(self) -> Indices:
        """The numbers of the images in the list, which D and A follow."""
        return self._order

    @property
    def list_row(self) -> int | None:
        """The image's row in the list; None where a filter hides it."""
        number = self._index.numbers.get(self.image, len(self._rows))
        return int(self._rows[number]) if number < len(self._rows) and self._rows[number] >= 0 else None

    @property
    def is_last_image(self) -> bool:
        return self._index.is_listed and next(self._neighbours(1), None) is None

    @property
    def previous_image(self) -> str | None:
        """By name, as the frames of a video follow each other, whatever the list's order and filters."""
        number = self._index.numbers.get(self.image)
        return self._index.images[number - 1] if number else None

    @property
    def has_next_in_queue(self) -> bool:
        return self._likely and next(self._upcoming(), None) is not None

    def images_ahead(self) -> list[str]:
        """The images to decode and detect ahead, most urgent first."""
        ahead = [target.image for target in islice(self._upcoming(), 12)] if self._likely else []
        if not ahead:
            ahead = list(islice(self._neighbours(self._direction), IMAGES_AHEAD))
            ahead[1:1] = islice(self._neighbours(-self._direction), 1)
        return list(dict.fromkeys([self.image, *ahead]))[: 2 + IMAGES_AHEAD]

    def set_order(self, order: Indices) -> None:
        self._order, self._rows = order, np.full(len(self._index.images), -1)
        self._rows[order] = np.arange(len(order))

    def stay(self) -> None:
        """The annotator has begun work here: don't jump to the head of the queue when that is ready."""
        self._awaits_queue = False

    @reporting
    def set_likely(self, likely: bool) -> None:
        self._likely = self._awaits_queue = likely
        self.set_filters(weak=likely)
        if likely:
            self._note(Event.QUEUE_ENTERED)
        self._enter_queue()

    @reporting
    def go_on(self) -> None:
        """Enter or Space, with no finding to decide."""
        cursor = self._cursor
        if self._likely and self._follow_queue():
            return
        if not cursor.at_end and self.is_visible:
            self._focus(cursor.at(cursor.first_waiting))
        elif self.awaits_detections:
            self._say("The detector hasn't finished this image yet")
        elif not self.is_resting:
            self.step_image(1)

    @reporting
    def step_finding(self, direction: int) -> None:
        if self._likely and direction < 0:
            if target := self._queue.step_back(self._cursor.target):
                self.open(target.image, target)
        elif self._likely and self._follow_queue():
            pass
        elif direction > 0 and (self._cursor.at_end or not self.is_visible):
            self.go_on()
        else:
            self._focus(self._cursor.stepped(direction))

    @reporting
    def step_box(self, direction: int) -> None:
        self._focus(self._cursor.stepped_to_shape(direction))

    @reporting
    def step_image(self, direction: int) -> None:
        if image := next(self._neighbours(direction), None):
            self._direction = direction
            self.open(image)
        elif not self._index.is_listed:
            self._say("The images are still being listed")
        else:
            among = "" if self._listed_images() is None else " that the list's filters show"
            self._say(f"This is the {'last' if direction > 0 else 'first'} image{among}")

    @reporting
    def next_undecided(self) -> None:
        summaries, here = self._index.summaries, self.list_row
        numbers = self._order if here is None else np.roll(self._order, -here)[1:]
        promising = (summaries["undecided"] > 0)[numbers]
        promising[:NEAREST] |= ~summaries["detected"][numbers[:NEAREST]]
        for number in numbers[promising][:MOST_LOOKED_AT].tolist():
            review = self.review_of(self._index.images[number])
            found = review.comparison
            if (
                review.undecided & ~found.weak & self._filters.allow(found.kind, found.subjects.classes)
            ).any():
                self.open(review.image)
                return
        totals = self._index.totals
        unknown = len(summaries) - totals["indexed"] + totals["readable"] - totals["detected"]
        pending = f" so far; {counted(unknown, 'image')} not compared yet" if unknown else ""
        self._say(f"No other image has undecided findings{pending}")

    @reporting
    def go_to_likeliest(self) -> None:
        """To the head of the queue, however many images that takes. With an empty one, to no finding."""
        self._queue.start_over()
        if not self._follow_queue(from_the_top=True, most_images=len(self._index.images)):
            self._focus(self._cursor.at(None))

    def _after_decision(self, following: list[Target]) -> None:
        if not (self._likely and self._follow_queue()):
            self._focus(self._cursor.advanced(following))

    def _enter_queue(self) -> None:
        """Jump to the head of the queue, once enough images are compared for its order to mean much."""
        compared = self._index.totals["detected"]
        is_whole = self._index.is_complete and (compared or not self._expects_detections)
        if self._awaits_queue and not self._to_index and (compared >= ENOUGH_FOR_A_QUEUE or is_whole):
            self._queue.start_over()
            self._follow_queue()

    def _follow_queue(self, from_the_top: bool = False, most_images: int = MOST_LOOKED_AT) -> bool:
        if self.image in self._to_index:
            self._index_current_image()
        if self._index.has_more_to_learn:
            self._index.learn()
        from_the_top |= self._awaits_queue
        reviews = {self.image: self.review}
        for attempt in range(2):
            for target in self._upcoming():
                if target.image not in reviews:
                    if len(reviews) > most_images:
                        return False  # The next key goes on from here.
                    reviews[target.image] = self.review_of(target.image)
                review = reviews[target.image]
                finding = target.finding_in(review)
                is_current = review is self.review and finding == self._cursor.current and not from_the_top
                if (
                    finding is not None
                    and review.undecided[finding]
                    and not (is_current or review.document.locked)
                ):
                    if from_the_top:  # Stepping back must not lead to what was on screen before.
                        self._awaits_queue = False
                        self._queue.trail.clear()
                    self._queue.visit(target)
                    self.open(target.image, target)
                    return True
                self._queue.pass_over(target)
            if not attempt:
                self._queue.start_over()
        return False

    def _upcoming(self) -> Iterator[Target]:
        filters = self._filters
        return self._queue.upcoming(filters.hidden_kinds, filters.hidden_classes, self._listed_images())

    def _listed_images(self) -> Mask | None:
        """Which images the list shows; None if it shows all."""
        if len(self._order) == len(self._rows) or len(self._rows) < len(self._index.images):
            return None
        return self._rows >= 0

    def _neighbours(self, direction: int) -> Iterator[str]:
        """The images after, or before, this one in the list."""
        order, number = self._order, self._index.numbers.get(self.image)
        if number is None:
            return
        if (here := self.list_row) is not None:
            start = here + direction
        else:  # A filter hides it: go on from where it would stand by name.
            later = np.flatnonzero(order > number)
            start = (int(later[0]) if len(later) else len(order)) - (direction < 0)
        for row in range(start, len(order) if direction > 0 else -1, direction):
            yield self._index.images[order[row]]
