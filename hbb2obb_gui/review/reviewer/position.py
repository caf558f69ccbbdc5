"""The base of `Reviewer`: which image and finding are current, and what may be decided there."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.progress import SILENT, Progress
from hbb2obb_gui.dataset.labels.merge import Clash
from hbb2obb_gui.findings.looks import Looks
from hbb2obb_gui.review.document import BothChanged
from hbb2obb_gui.review.image_review import ImageReview
from hbb2obb_gui.review.index.index import FindingIndex
from hbb2obb_gui.review.index.queue import Queue, Target
from hbb2obb_gui.review.outside import Replaced
from hbb2obb_gui.review.reviewer.cursor import Cursor, Filters
from hbb2obb_gui.review.reviewer.outcome import Event, Recorder, reporting
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.store.changes import Decision

REST_SECONDS = 0.2


@dataclass(frozen=True)
class Inputs:
    """What the reviewer asks of its driver. The defaults suit a script."""

    clock: Callable[[], float] = time.monotonic
    shows: Callable[[str], bool | None] = lambda image: True  # Is its picture on screen? None: not yet.
    is_mid_edit: Callable[[], bool] = lambda: False
    wait_for: Callable[[Callable[[Progress], Any]], Any] = lambda task: task(SILENT)  # Runs a long step.
    # Asks which side wins where an undo clashes with another program's change. None drops the step.
    choose_sides: Callable[[BothChanged], Mapping[Clash, bool] | None] | None = None


class Position(Recorder):
    def __init__(self, session: Session, index: FindingIndex, image: str, inputs: Inputs) -> None:
        super().__init__()
        self._session, self._index, self._inputs = session, index, inputs
        self._queue, self._filters = Queue(index), Filters()
        self._likely = self._outdated = False
        self._expects_detections = True
        self._rests_from = -REST_SECONDS
        self._to_index: dict[str, bool] = {}  # By image: whether its files may have changed too.
        self._cursor = self._entering(image)

    @property
    def cursor(self) -> Cursor:
        return self._cursor

    @property
    def review(self) -> ImageReview:
        return self._cursor.review

    @property
    def image(self) -> str:
        return self.review.image

    @property
    def is_visible(self) -> bool:
        return bool(self._inputs.shows(self.image))

    @property
    def is_loading(self) -> bool:
        return self._inputs.shows(self.image) is None

    @property
    def is_resting(self) -> bool:
        return self.is_loading or self._inputs.clock() < self._rests_from + REST_SECONDS

    @property
    def awaits_detections(self) -> bool:
        return self.review.detected is None and self._expects_detections and self.is_visible

    def class_name(self, class_id: int) -> str:
        return self._session.dataset.names.label(class_id)

    def has_class(self, class_id: int) -> bool:
        """A dataset without names has every id."""
        names = self._session.dataset.names.by_id
        return class_id in names if names else 0 <= class_id < 10**9

    def findings_to_decide(self) -> list[int]:
        """A selected box that has been edited is left out: a habitual Enter would take the edit back."""
        findings = self._cursor.findings_to_decide() if self.is_visible else []
        return [each for each in findings if not (self._cursor.selection and self.review.is_edited(each))]

    def review_of(self, image: str) -> ImageReview:
        return self.review if image == self.image else self._session.review(image, quick=True)

    @property
    def look(self) -> Looks | None:
        known = self._session.looks.of(self.image)
        return self._cursor.look_among(known) if len(known) else None

    def rest(self) -> None:
        """Something new is on screen: ignore deciding keys for a moment, so that it is seen first."""
        self._rests_from = self._inputs.clock()

    @reporting
    def open(self, image: str, target: Target | None = None) -> None:
        """Show an image at its first undecided finding, or at `target`."""
        if image != self.image:
            if self._outdated:
                self._to_index[self.image] = True
            self._cursor, self._outdated = self._entering(image), False
            self._note(Event.OPENED)
            self.rest()
        cursor = self._cursor
        if target and (finding := target.finding_in(self.review)) is not None:
            cursor = cursor.at(finding)
        elif target and (box := target.box_in(self.review)) is not None and box in cursor.shapes.ids:
            cursor = cursor.selecting([box])
        self._focus(cursor)

    @reporting
    def go_to(self, finding: int) -> None:
        self._focus(self._cursor.at(finding))

    @reporting
    def recall(self, fix: Decision) -> None:
        self._focus(self._cursor.recalling(fix))

    @reporting
    def go_to_shapes(self, shapes: Sequence[int]) -> None:
        """As `select`, and they are brought into sight."""
        self.select(shapes)
        self._focus(self._cursor)

    @reporting
    def select_all(self) -> None:
        """The hand-drawn boxes that the filters show."""
        ids = self._cursor.shapes.ids
        self.go_to_shapes(ids[ids >= 0].tolist())

    @reporting
    def select(self, shapes: Sequence[int]) -> None:
        self._show(self._cursor.selecting(shapes) if shapes else self._cursor.deselected())

    @reporting
    def picture_arrived(self) -> None:
        self.rest()
        self._focus(self._cursor)

    @reporting
    def set_filters(self, /, **changes: Any) -> None:
        """`changes` are fields of `Filters`."""
        self._filters = replace(self._filters, **changes)
        self._judge_again()

    @reporting
    def expect_detections(self, expected: bool) -> None:
        self._expects_detections = expected
        self._refresh()

    @reporting
    def catch_up(self) -> None:
        """Take in what arrived during an edit."""
        if self._outdated:
            self._refresh()
            self._to_index[self.image] = True

    @reporting
    def start_afresh(self) -> None:
        """After changes made elsewhere: the image's first undecided finding becomes current."""
        self._cursor = replace(
            self._cursor, current=None, selection=(), proposal=None, recalled=None, is_fresh=False
        )
        self._judge_again()
        self.rest()
        self._to_index.setdefault(self.image, False)

    def _follow_outside(self) -> bool:
        """Take in other programs' changes. Gives whether they have outdated what is on screen."""
        session = self._session
        replaced = session.outside.take_news()
        for each in replaced:
            self._note(Event[f"{each.name}_REPLACED"])
        if not replaced & ~Replaced.STORE:
            return False
        with suppress(ReviewError):  # Saving meets it again, and then tells or asks.
            session.documents.sync(self.image)
        self.start_afresh()
        what = str(next(iter(replaced & ~Replaced.STORE)).name).lower()
        self._say(f"Another program changed the {what}: look again")
        return True

    def _judge_again(self) -> None:
        self._cursor = replace(self._cursor, at_end=False)
        self._refresh(go_on=True)

    def _refresh(self, go_on: bool = False) -> None:
        """Compare the image anew, keeping the place in it. `go_on` finds a place where there is none."""
        self._outdated = self._inputs.is_mid_edit()
        if self._outdated:
            return
        before, review = self._cursor, self._session.review(self.image, quick=True)
        arrived = review.detected is not None and before.review.detected is None
        cursor = self._updated(review)
        is_lost = cursor.current is None and not cursor.at_end and (go_on or before.current is not None)
        is_busy = cursor.selection or cursor.proposal or cursor.recalled
        if not is_busy and (arrived or is_lost):
            cursor = cursor.at(cursor.first_waiting)
        self._show(cursor)
        if arrived or cursor.target != before.target:
            self.rest()
            if not is_busy:
                self._focus(cursor)

    def _index_current_image(self) -> None:
        if not self._outdated:
            self._index.put_review(self.review, self._session.rules.conf)
        if not self._to_index.get(self.image):
            self._to_index.pop(self.image, None)

    def _updated(self, review: ImageReview) -> Cursor:
        return self._cursor.updated(review, self._index.rank(review), self._filters)

    def _show(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self._note(Event.CHANGED)

    def _focus(self, cursor: Cursor) -> None:
        self._show(cursor)
        self._note(Event.FOCUSED)
        if self._likely and (target := cursor.target):
            self._queue.visit(target)

    def _entering(self, image: str) -> Cursor:
        self._session.documents.visit(image)
        self._session.outside.watch_picture(image)
        self._to_index.setdefault(image, False)
        review = self._session.review(image, quick=True)
        return Cursor.entering(review, self._index.rank(review), self._filters)
