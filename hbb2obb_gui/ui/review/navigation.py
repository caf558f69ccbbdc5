"""Going from finding to finding and from image to image, in the list's order or the queue's."""

import numpy as np

from hbb2obb_gui.index.queue import Target
from hbb2obb_gui.ui.review.controller import Desk
from hbb2obb_gui.words import counted

MOST_LOOKED_AT = 30  # Images read in one key press, where the survey lags behind.
NEAREST = 20


class Navigation:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._awaits_queue = False
        desk.surveyed.connect(self._queue_changed)

    def set_likely(self, likely: bool) -> None:
        desk = self._desk
        desk.likely = self._awaits_queue = likely
        desk.set_filters(weak=likely)
        if likely:
            desk.queue_entered.emit()
        self._queue_changed()

    def stay(self) -> None:
        """The annotator is at work here, so the queue's first finding must not take the screen any more."""
        self._awaits_queue = False

    def after_decision(self, following: list[Target]) -> None:
        desk = self._desk
        if not (desk.likely and self._follow_queue()):
            desk.cursor.advance(following)
            desk.show_focus()

    def go_on(self) -> None:
        """Enter or Space, with no finding to decide."""
        desk = self._desk
        cursor = desk.cursor
        if desk.likely and self._follow_queue():
            return
        if not cursor.at_end and desk.is_visible:
            cursor.go_to(cursor.first_waiting())
            desk.show_focus()
        elif desk.awaits_detections:
            desk.said.emit("The detector hasn't finished this image yet")
        elif not desk.is_resting:
            self.step_image(1)

    def step_finding(self, direction: int) -> None:
        desk = self._desk
        if desk.likely and direction < 0:
            if item := desk.queue.step_back(desk.cursor.item):
                desk.open(item.image, item)
        elif desk.likely and self._follow_queue():
            pass
        elif direction > 0 and (desk.cursor.at_end or not desk.is_visible):
            self.go_on()
        else:
            desk.cursor.step(direction)
            desk.show_focus()

    def step_box(self, direction: int) -> None:
        self._desk.cursor.step_shape(direction)
        self._desk.show_focus()

    def step_image(self, direction: int) -> None:
        if not self._desk.step_image(direction):
            among = " that the list's filters show" if self._desk.is_filtered else ""
            self._desk.said.emit(f"This is the {'last' if direction > 0 else 'first'} image{among}")

    def next_undecided(self) -> None:
        desk = self._desk
        summaries, here = desk.survey.summaries, desk.list_row
        numbers = desk.order if here is None else np.roll(desk.order, -here)[1:]
        promising = summaries["undecided"][numbers] > 0
        promising[:NEAREST] |= ~summaries["detected"][numbers[:NEAREST]]  # The survey may not have caught up.
        for number in numbers[promising][:MOST_LOOKED_AT].tolist():
            review = desk.session.review(desk.survey.images[number], quick=True)
            found = review.comparison
            if (
                review.undecided & ~found.weak & desk.filters.allow(found.kind, found.subjects.classes)
            ).any():
                return desk.open(review.image)
        unknown = int((summaries["readable"] & ~summaries["detected"] | ~summaries["surveyed"]).sum())
        pending = f" so far; {counted(unknown, 'image')} not compared yet" if unknown else ""
        desk.said.emit(f"No other image has undecided findings{pending}")

    def _queue_changed(self) -> None:
        if not self._awaits_queue:
            return
        desk = self._desk
        compared = desk.survey.summaries["detected"].sum()
        if compared >= 200 or (desk.survey_done and (compared or not desk.expects_detections)):
            desk.queue.start_over()
            self._follow_queue()

    def _follow_queue(self) -> bool:
        desk, looked_at = self._desk, 0
        for attempt in range(2):
            for item in desk.upcoming():
                if (looked_at := looked_at + (item.image != desk.image)) > MOST_LOOKED_AT:
                    return False  # The next key goes on from here.
                review = (
                    desk.review if item.image == desk.image else desk.session.review(item.image, quick=True)
                )
                finding = item.finding_in(review)
                is_current = (
                    review is desk.review and finding == desk.cursor.current and not self._awaits_queue
                )
                if finding is not None and review.undecided[finding] and not is_current:
                    if self._awaits_queue:  # What was on screen until now is no part of the way.
                        self._awaits_queue = False
                        desk.queue.trail.clear()
                    desk.queue.visit(item)
                    desk.open(item.image, item)
                    return True
                desk.queue.pass_over(item)
            if not attempt:
                desk.queue.start_over()
        return False
