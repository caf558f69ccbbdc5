"""A review in the window: which image and finding are current, and the threads that feed them."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from PySide6.QtCore import QObject, Signal

from hbb2obb_gui.geometry import Indices
from hbb2obb_gui.index.index import FindingIndex
from hbb2obb_gui.index.queue import Answers, Queue, Target
from hbb2obb_gui.index.table import Rows
from hbb2obb_gui.ranking.evidence import NO_EVIDENCE
from hbb2obb_gui.review.draft import Draft
from hbb2obb_gui.review.image_review import ImageReview
from hbb2obb_gui.review.settings import remember_thresholds
from hbb2obb_gui.reviewer.cursor import Cursor, Filters
from hbb2obb_gui.store.changes import Operation
from hbb2obb_gui.ui.canvas.loader import PictureLoader
from hbb2obb_gui.ui.canvas.picture import Picture
from hbb2obb_gui.ui.review.pacing import Pacer
from hbb2obb_gui.ui.review.surveying import SurveyWorker
from hbb2obb_gui.ui.shell.opener import Opened

REST_SECONDS = 0.2
IMAGES_AHEAD = 3
SURVEYED_AT_ONCE = 8  # A step that spans more images leaves their survey to the background.


class Desk(QObject):
    opened = Signal()  # Another image, or its picture has arrived.
    left = Signal()  # After `opened`, when the annotator has left an image.
    changed = Signal()
    focused = Signal()  # The annotator went to a finding or a box, which must come into sight.
    wanted = Signal(list)  # The images to have ready, most urgent first.
    surveyed = Signal()
    rules_replaced = Signal()
    queue_entered = Signal()
    said = Signal(str)

    def __init__(self, parent: QObject, opened: Opened) -> None:
        super().__init__(parent)
        session, image = opened.session, opened.first_image
        self.session, self.pacer = session, Pacer()
        self.loader = PictureLoader(self, session.dataset, opened.begun)
        self.loader.want([image])
        self.loader.start()
        self.survey = FindingIndex(session)
        self.queue, self.answers = Queue(self.survey.images), Answers()
        self.surveyor = SurveyWorker(self, session, self.survey, self.pacer)
        self.filters = Filters()
        self.likely = False
        self.listing_done = self.survey_done = False
        self.expects_detections = True
        self.order: Indices = np.empty(0, dtype=np.intp)  # The image list's rows, which D and A follow.
        self.is_mid_edit: Callable[[], bool] = lambda: False
        self.picture: Picture | str | None = None  # Or why it can't be shown; None until it is decoded.
        self.cursor = self._cursor_for(image)
        self.shown_at = 0.0  # When the image or its detections last changed.
        self._direction = 1
        self._outdated = self._held_still = False
        self.loader.ready.connect(self._picture_arrived)
        self.surveyor.listed.connect(self._listed)
        self.surveyor.published.connect(self._published)
        self.surveyor.refitted.connect(self.refresh)

    def stop(self) -> None:
        self.loader.stop()
        self.surveyor.stop()

    @property
    def review(self) -> ImageReview:
        return self.cursor.review

    @property
    def image(self) -> str:
        return self.review.image

    @property
    def is_resting(self) -> bool:
        return self.picture is None or time.monotonic() < self.shown_at + REST_SECONDS

    @property
    def is_visible(self) -> bool:
        return isinstance(self.picture, Picture)

    @property
    def list_row(self) -> int | None:
        """The image's row in the list; None where a filter hides it."""
        rows = np.flatnonzero(self.order == self.survey.numbers.get(self.image, -1))
        return int(rows[0]) if len(rows) else None

    @property
    def is_filtered(self) -> bool:
        return self.listing_done and len(self.order) < len(self.survey.images)

    @property
    def awaits_detections(self) -> bool:
        return self.review.detected is None and self.expects_detections and self.is_visible

    def findings_to_decide(self) -> list[int]:
        """Not that of a box in hand that has been edited: a habitual Enter would take the edit back."""
        cursor = self.cursor
        findings = cursor.findings_to_decide() if self.is_visible else []
        return [each for each in findings if not (cursor.selection and self.review.is_edited(each))]

    def rest(self) -> None:
        """Nobody decides what they haven't seen."""
        self.shown_at = time.monotonic()

    def open(self, image: str, item: Target | None = None) -> None:
        """Show an image at its first undecided finding, or at `item`."""
        leaving = image != self.image
        if leaving:
            self.cursor, self.picture = self._cursor_for(image), self.loader.get(image)
            self._outdated = False
        if item and (finding := item.finding_in(self.review)) is not None:
            self.cursor.go_to(finding)
        elif item and (box := item.box_in(self.review)) is not None and box in self.cursor.shapes.ids:
            self.cursor.select([box])
        if leaving:
            self.opened.emit()
            self.rest()
        self.show_focus()
        if leaving:
            self.left.emit()
            self.session.store.remember("position", image)
            self.survey.put(self.review, self.cursor.ranks)
        self.look_ahead()

    def show_focus(self) -> None:
        if self.likely and (item := self.cursor.item):
            self.queue.visit(item)
        self.changed.emit()
        self.focused.emit()

    def neighbours(self, direction: int) -> Iterator[str]:
        """The images after, or before, this one in the list."""
        if (here := self.list_row) is not None:
            start = here + direction
        else:  # A filter hides it: go on from where it would stand by name.
            later = np.flatnonzero(self.order > self.survey.numbers.get(self.image, -1))
            start = (int(later[0]) if len(later) else len(self.order)) - (direction < 0)
        for row in range(start, len(self.order) if direction > 0 else -1, direction):
            yield self.survey.images[self.order[row]]

    def upcoming(self) -> Iterator[Target]:
        listed = None
        if self.is_filtered:
            listed = np.zeros(len(self.survey.images), dtype=bool)
            listed[self.order] = True
        return self.queue.upcoming(self.filters.hidden_kinds, self.filters.hidden_classes, listed)

    def step_image(self, direction: int) -> bool:
        image = next(self.neighbours(direction), None)
        if image:
            self._direction = direction
            self.open(image)
        return image is not None

    def look_ahead(self) -> None:
        if self.likely and len(self.queue.rows):
            ahead = [item.image for item in islice(self.upcoming(), 12)]
        else:
            ahead = list(islice(self.neighbours(self._direction), IMAGES_AHEAD))
            ahead[1:1] = islice(self.neighbours(-self._direction), 1)
        wanted = list(dict.fromkeys([self.image, *ahead]))[: 2 + IMAGES_AHEAD]
        self.loader.want(wanted)
        self.wanted.emit(wanted)

    def refresh(self) -> None:
        """Compare the image anew, keeping the place in it."""
        self._outdated = self._held_still or self.is_mid_edit()
        if self._outdated:
            return
        cursor, review = self.cursor, self.session.review(self.image, quick=True)
        arrived = review.detected is not None and cursor.review.detected is None
        before = cursor.item
        cursor.update(review, self.survey.rank(review), self.filters)
        if not cursor.selection and (arrived or (cursor.current is None and not cursor.at_end)):
            cursor.go_to(cursor.first_waiting())
        self.changed.emit()
        if arrived or (before and cursor.item != before):
            self.rest()
            if not cursor.selection:
                self.show_focus()

    def start_afresh(self) -> None:
        """After changes made elsewhere: the image's first undecided finding becomes current."""
        self.cursor.selection, self.cursor.current, self.cursor.at_end = [], None, False
        self.refresh()
        self.rest()
        self.surveyor.update(self.image)

    def hold_still(self, held: bool) -> None:
        self._held_still = held
        self.catch_up()

    def catch_up(self) -> None:
        """Take in what arrived during an edit."""
        if self._outdated:
            self.refresh()

    def detections_arrived(self, image: str) -> None:
        self.surveyor.update(image, newly_detected=True)
        if image == self.image:
            self.refresh()

    def rules_changed(self) -> None:
        """Of the thresholds, the classes or the detector."""
        self.cursor.at_end = False
        self.refresh()
        self.surveyor.start_over()
        self.rules_replaced.emit()

    def set_thresholds(self, conf: float, merge_iou: float) -> None:
        """For the image on screen. The survey follows at `surveyor.start_over`."""
        self.session.set_thresholds(conf, merge_iou)
        remember_thresholds(self.session.store, self.session.settings)
        self.cursor.at_end = False
        self.refresh()

    def set_filters(self, **changes: object) -> None:
        self.filters = replace(self.filters, **changes)  # type: ignore[arg-type]
        self.cursor.at_end = False
        self.refresh()

    def draft(self, review: ImageReview | None = None) -> Draft:
        return Draft(review or self.review, self.session.settings.merge_iou)

    def commit(
        self, description: str, drafts: Sequence[Draft], *, continues: bool = False
    ) -> Operation | None:
        """One undo step. The caller moves the cursor and shows the result."""
        operation = self.store_step(description, drafts, continues=continues)
        if operation:
            self.take_in(operation)
            self.said.emit(description)
        return operation

    def store_step(
        self, description: str, drafts: Sequence[Draft], *, continues: bool = False
    ) -> Operation | None:
        """The part of `commit` that touches no widget, and so may run in a thread while the window waits."""
        operation = self.session.commit(
            description, [draft.change() for draft in drafts], continues=continues
        )
        if operation and not continues:
            evidence, was_error = [NO_EVIDENCE], []
            for draft in drafts:
                ranks = self.cursor.ranks if draft.review is self.review else self.survey.rank(draft.review)
                asked = [finding for finding in draft.answers if ranks.listed[finding]]
                evidence.append(ranks.evidence[asked])
                was_error += [draft.answers[finding] for finding in asked]
            self.answers.add(
                len(self.session.steps.done), np.concatenate(evidence), np.array(was_error, bool)
            )
        return operation

    def take_in(self, operation: Operation) -> None:
        images = dict.fromkeys(change.image for change in operation.changes)
        for image in images:
            if image == self.image:
                review = self.session.review_of(self.session.documents.get(image), self.review.detected)
                self.cursor.update(review, self.survey.rank(review), self.filters)
                self.survey.put(review, self.cursor.ranks)
            elif len(images) <= SURVEYED_AT_ONCE and image in self.survey.numbers:
                self.survey.put(self.session.review(image, quick=True))
            elif image in self.survey.numbers:
                self.surveyor.update(image)
        self.teach()

    def teach(self) -> None:
        """Let the ranking learn from the answers that stand."""
        self.surveyor.learn(self.answers.up_to(len(self.session.steps.done)))

    def _cursor_for(self, image: str) -> Cursor:
        self.session.documents.visit(image)
        review = self.session.review(image, quick=True)
        return Cursor(review, self.survey.rank(review), self.filters)

    def _picture_arrived(self, image: str) -> None:
        if image == self.image and self.picture is None and (picture := self.loader.get(image)) is not None:
            self.picture = picture
            self.opened.emit()
            self.rest()
            self.show_focus()

    def _listed(self, done: bool) -> None:
        self.listing_done = done
        if done and self.image not in self.survey.numbers and self.survey.images:
            self.open(self.survey.images[0])  # The remembered image lies outside the part under review.

    def _published(self, rows: Rows, complete: bool) -> None:
        self.queue.rows, self.survey_done = rows, complete
        self.surveyed.emit()
        if self.likely:
            self.look_ahead()
