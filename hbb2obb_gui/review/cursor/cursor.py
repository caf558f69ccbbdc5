"""The annotator's place in a review: the current image and finding, and the ways of moving on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from msgspec.structs import replace

from hbb2obb_gui.core.clips import FramePlace
from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.findings.appearance import Appearances
from hbb2obb_gui.findings.finding import Finding
from hbb2obb_gui.review.compared_image import ComparedImage
from hbb2obb_gui.review.cursor.events import Event, Inputs, Outcome
from hbb2obb_gui.review.cursor.order import ImageOrder, Queue
from hbb2obb_gui.review.cursor.strip import Purpose, Strip
from hbb2obb_gui.review.cursor.view import Filters, View
from hbb2obb_gui.review.index.index import Listed, News, Trained
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.review.steps import open_finding
from hbb2obb_gui.review.watcher import Replaced

REST_SECONDS = 0.2
MOST_LOOKED_AT = 30  # Images read in one key press, where the index lags behind.
NEAREST = 20  # This many of the next images are read, even where the index has no detections for them.
IMAGES_AHEAD = 3
ENOUGH_FOR_A_QUEUE = 200  # Images with detections.


class Cursor:
    """It changes no label. It collects events and messages, until `take_outcome` hands them over."""

    def __init__(self, review: Review, image: str, inputs: Inputs) -> None:
        self.review, self.inputs = review, inputs
        self._index, self._upkeep = review.index, review.upkeep
        self.order = ImageOrder(self._index)
        self.in_queue = False  # Findings come likeliest first, and not image by image.
        self._queue, self._filters = Queue(self._index), Filters()
        self._awaits_queue = False  # The cursor jumps to the head of the queue once that is ready.
        self._outdated = False  # Something arrived during an edit, and isn't shown yet.
        self._expects_detections = True
        self._direction = 1
        self.strip: Strip | None = None  # It lasts while the view stays on its object.
        self.is_playing = False  # Frames pass too quickly for anything in them to be asked.
        self.keeps_view = False  # The last move was to the next frame, and not to a finding.
        self._rests_from = -REST_SECONDS
        self._events, self._messages = Event(0), list[str]()
        self.view = self._entering(image)

    # What is on screen

    @property
    def compared(self) -> ComparedImage:
        return self.view.compared

    @property
    def image(self) -> str:
        return self.compared.image

    @property
    def place(self) -> FramePlace | None:
        """None for a still."""
        return self.review.comparer.sequences.place(self.image)

    @property
    def series(self) -> Strip | None:
        return self.strip if self.strip and self.strip.purpose is Purpose.SERIES else None

    @property
    def is_visible(self) -> bool:
        return bool(self.inputs.shows(self.image))

    @property
    def is_loading(self) -> bool:
        return self.inputs.shows(self.image) is None

    @property
    def is_resting(self) -> bool:
        return self.is_loading or self.inputs.clock() < self._rests_from + REST_SECONDS

    @property
    def awaits_detections(self) -> bool:
        return self.compared.detected is None and self._expects_detections and self.is_visible

    @property
    def is_last_image(self) -> bool:
        return self._index.is_listed and next(self.order.neighbours(self.image, 1), None) is None

    @property
    def previous_image(self) -> str | None:
        """By name, as the frames of a video follow each other, whatever the list's order and filters."""
        number = self._index.numbers.get(self.image)
        return self._index.images[number - 1] if number else None

    @property
    def has_next_in_queue(self) -> bool:
        return self.in_queue and next(self._upcoming(), None) is not None

    @property
    def appearance(self) -> Appearances | None:
        known = self.review.comparer.appearances.of(self.image)
        return self.view.appearance_among(known) if len(known) else None

    def findings_to_decide(self) -> list[int]:
        return self.view.findings_to_decide() if self.is_visible else []

    def images_ahead(self) -> list[str]:
        """The images to decode and detect ahead, most urgent first."""
        is_queueing = self.in_queue and not self.keeps_view
        ahead = [target.image for target in islice(self._upcoming(), 12)] if is_queueing else []
        if not ahead:
            ahead = list(islice(self.order.neighbours(self.image, self._direction), IMAGES_AHEAD))
            ahead[1:1] = islice(self.order.neighbours(self.image, -self._direction), 1)
        return list(dict.fromkeys([self.image, *ahead]))[: 2 + IMAGES_AHEAD]

    # Telling the window

    def note(self, events: Event) -> None:
        self._events |= events

    def say(self, message: str) -> None:
        self._messages.append(message)

    def take_outcome(self) -> Outcome:
        outcome = Outcome(self._events, self._messages)
        self._events, self._messages = Event(0), []
        return outcome

    def show(self, view: View) -> None:
        self.view = view
        self._follow_strip()
        self.note(Event.CHANGED)

    def focus(self, view: View, keeps_view: bool = False) -> None:
        """Show it, and bring what is current there into sight."""
        self.keeps_view = keeps_view
        self.show(view)
        self.note(Event.FOCUSED)
        if (
            self.in_queue
            and not self.is_playing
            and (target := self.series.home if self.series else view.target)
        ):
            self._queue.visit(target)

    def show_strip(self, strip: Strip | None) -> None:
        """Show it at its frame."""
        self.strip = strip
        if strip and not (strip.image == self.image and strip.is_on(self.view)):
            self._enter(strip.image)
            self.focus(strip.on(self.view))
        self.note(Event.CHANGED)

    def show_frame(self, image: str) -> None:
        """One of the strip's or, where there is none, of the clip's."""
        if self.strip:
            self.show_strip(replace(self.strip, image=image))
        else:
            self.is_playing = True
            self._enter(image)
            self.focus(self.view, keeps_view=True)

    def take_examined(self, strip: Strip) -> None:
        if self.strip:
            self.show_strip(replace(strip, home=self.strip.home, image=self.strip.image))

    def leave_strip(self) -> None:
        """Back to where it was opened. A series stays, if it is still undecided there."""
        if strip := self.strip:
            self.strip = self.series
            self.open(strip.home.image, strip.home)

    def resume(self, earlier: Strip, target: Finding) -> None:
        """Ask what is left of a series at this finding, without the frames that were taken out."""
        self.strip = None
        self._index_image()  # A step has just changed it.
        self.open(target.image, target)
        self._ask_anew(earlier)

    def rest(self) -> None:
        """Something new is on screen: ignore deciding keys for a moment, so that it is seen first."""
        self._rests_from = self.inputs.clock()

    # Moving

    def open(self, image: str, target: Finding | None = None) -> None:
        """Show an image at its first undecided finding, or at `target`."""
        self._enter(image)
        self.focus(self.view.at_target(target) if target else self.view)

    def select(self, shapes: Sequence[int]) -> None:
        self.show(self.view.selecting(shapes) if shapes else self.view.deselected())

    def go_to_shapes(self, shapes: Sequence[int]) -> None:
        self.select(shapes)
        self.focus(self.view)

    def select_all(self) -> None:
        """The hand-drawn boxes that the filters show."""
        ids = self.view.shapes.ids
        self.go_to_shapes(ids[ids >= 0].tolist())

    def go_on(self) -> None:
        """Enter or Space, with no finding to decide."""
        if self.in_queue and self._follow_queue():
            return
        if not self.view.at_end and self.is_visible:
            self.focus(self.view.at(self.view.first_waiting))
        elif self.awaits_detections:
            self.say("The detector hasn't finished this image yet")
        elif not self.is_resting:
            self.step_image(1, keeps_view=False)

    def after_decision(self, following: list[Finding]) -> None:
        if not (self.in_queue and self._follow_queue()):
            self.focus(self.view.advanced(following))

    def step_finding(self, direction: int) -> None:
        if self.series and direction > 0:
            self._skip(self.series)
        self.leave_strip()
        if self.in_queue and direction < 0:
            if target := self._queue.step_back(self.view.target):
                self.open(target.image, target)
        elif self.in_queue and self._follow_queue():
            pass
        elif direction > 0 and (self.view.at_end or not self.is_visible):
            self.go_on()
        else:
            self.focus(self.view.stepped(direction))

    def step_box(self, direction: int) -> None:
        self.focus(self.view.stepped_to_shape(direction))

    def step_image(self, direction: int, keeps_view: bool = True) -> None:
        """A strip that has the next frame stays."""
        if image := next(self.order.neighbours(self.image, direction), None):
            strip, keeps_view = self.strip, keeps_view and self._is_in_this_clip(image)
            self._direction = direction
            self._enter(image)
            if keeps_view and strip and image in strip.places:
                if self.series and not self.in_queue:
                    self.strip = replace(strip, home=strip.shots[strip.places[image]].target or strip.home)
                self.view = strip.on(self.view)
            self.focus(self.view, keeps_view)
        elif not self._index.is_listed:
            self.say("The images are still being listed")
        else:
            among = "" if self.order.listed is None else " that the list's filters show"
            self.say(f"This is the {'last' if direction > 0 else 'first'} image{among}")

    def play(self, direction: int) -> None:
        """For a held key: on to the clip's next frame, if its picture can be shown at once."""
        image = next(self.order.neighbours(self.image, direction), None)
        if not (image and self._is_in_this_clip(image)):
            self.say(f"The clip {'ends' if direction > 0 else 'begins'} here")
        elif not self.is_loading and (self.inputs.has_picture(image) or image not in self.images_ahead()):
            self.is_playing = True
            self.step_image(direction)

    def stop_playing(self) -> None:
        if self.is_playing:
            self.is_playing, view = False, self.view
            self._upkeep.put_off(self.image)
            is_busy = self.strip or view.in_hand or view.proposal
            self.focus(view if is_busy else view.at(view.first_waiting), self.keeps_view)

    def next_undecided(self) -> None:
        if self.series:
            self._skip(self.series)
        summaries, numbers = self._index.summaries, self.order.others_from(self.image)
        promising = (summaries["undecided"] > 0)[numbers]
        promising[:NEAREST] |= ~summaries["detected"][numbers[:NEAREST]]
        skipped = Counter(self._index.numbers[image] for image, _ in self._filters.skipped)
        promising &= ~np.isin(
            numbers, [at for at, count in skipped.items() if count >= summaries["undecided"][at]]
        )
        for number in numbers[promising][:MOST_LOOKED_AT].tolist():
            compared = self.review.as_seen(self._index.images[number])
            found = compared.comparison
            allowed = self._filters.allow(found.kind, found.subjects.classes)
            if (compared.undecided & ~found.weak & allowed).any():
                return self.open(compared.image)
        if skipped:
            self._filters = replace(self._filters, skipped=frozenset())
            return self.say("Only what was skipped is left, and that comes up again now")
        totals = self._index.totals
        unknown = len(summaries) - totals["indexed"] + totals["readable"] - totals["detected"]
        pending = f" so far; {counted(unknown, 'image')} not compared yet" if unknown else ""
        self.say(f"No other image has undecided findings{pending}")

    def go_on_auditing(self) -> None:
        self._index_image()
        waiting = [self.image] if self.view.is_to_audit else self.review.images_to_audit
        if waiting:
            self.open(waiting[0])
        else:
            self.note(Event.AUDITED)

    def set_likely(self, likely: bool) -> None:
        self.in_queue = self._awaits_queue = likely
        self.set_filters(weak=likely, skipped=frozenset())
        if likely:
            self.note(Event.QUEUE_ENTERED)
        self._enter_queue()

    def stay(self) -> None:
        """The annotator has begun work here: don't jump to the head of the queue when that is ready."""
        self._awaits_queue = False

    def set_filters(self, /, **changes: Any) -> None:
        """`changes` are fields of `Filters`."""
        self._filters = replace(self._filters, **changes)
        self._judge_again()

    def start_afresh(self) -> None:
        """After changes made elsewhere: the image's first undecided finding becomes current."""
        self.view, self.strip = self.view.let_go(), None
        self._judge_again()
        self.rest()
        self._upkeep.put_off(self.image)

    # Following what happens meanwhile

    def follow_step(self) -> None:
        """A step was done, undone or redone."""
        shown = self.review.as_seen(self.image)
        if shown is not self.compared:
            self.view = self._updated(shown)
        series, self.strip = self.series, None  # The step may have changed any of its frames.
        if series and series.is_on(self.view):
            self._ask_anew(series)
        self.note(Event.COMMITTED | Event.CHANGED | Event.INDEXED)

    def picture_arrived(self) -> None:
        self.rest()
        self.focus(self.view, self.keeps_view)

    def expect_detections(self, expected: bool) -> None:
        self._expects_detections = expected
        self._refresh()

    def detections_arrived(self, image: str) -> None:
        self._upkeep.detections_arrived(image)
        if image == self.image:
            self._refresh()

    def rules_changed(self) -> None:
        """The current image follows at once, and the others when the index is filled again."""
        self._index.is_complete, self.strip = False, None
        self._judge_again()

    def catch_up(self) -> None:
        """Take in what arrived during an edit."""
        if self._outdated:
            self._refresh()
            self._upkeep.look_again([self.image])
        self._follow_strip()

    def saved(self, images: list[str]) -> None:
        """Saving may have taken another program's changes in."""
        self._upkeep.look_again(image for image in images if image != self.image)
        self.note(Event.CHANGED)
        if self.image in images:
            self._refresh()
            self._upkeep.put_off(self.image)

    def work(self) -> None:
        """One piece of the indexing that was put off. The current image comes first."""
        if self.image in self._upkeep.waiting:
            if self._upkeep.waiting.pop(self.image):
                self.look_for_outside_changes()
                self._refresh()
            self._index_image()
        else:
            self._upkeep.work()
        self.note(Event.INDEXED)
        self._enter_queue()
        if not self._upkeep.waiting:
            self._follow_strip()

    def take(self, news: News) -> None:
        """Take in news from the process that fills the index."""
        index = self._index
        self._upkeep.take(news)
        self.note(Event.LISTED if isinstance(news, Listed) else Event.INDEXED)
        if isinstance(news, Trained):
            self._refresh()
        elif not isinstance(news, Listed):
            self._enter_queue()
        elif index.is_listed and index.images and self.image not in index.numbers:
            self.open(index.images[0])  # The remembered image lies outside the part under review.
        if not self._upkeep.has_work:
            self._follow_strip()

    def look_for_outside_changes(self) -> None:
        """Look at the current image's files and decisions, and at the files that all images share."""
        documents, shown = self.review.documents, self.compared.document
        if self.inputs.is_mid_edit() or self.follow_shared_files():
            return
        try:
            now = documents.sync(self.image)
        except ReviewError:  # Saving meets the error again, and then tells or asks.
            return
        if (now.saved, now.records, now.locked) != (shown.saved, shown.records, shown.locked):
            self.start_afresh()
            if now.saved != shown.saved and not shown.dirty:
                self.say(f"Reloaded {documents.file_of(self.image)}, which another program changed")

    def follow_shared_files(self) -> bool:
        """Take in other programs' changes. Gives whether they have outdated what is on screen."""
        replaced = self.review.watcher.take_news()
        for each in replaced:
            self.note(Event[f"{each.name}_REPLACED"])
        if not replaced & ~Replaced.STORE:
            return False
        with suppress(ReviewError):  # Saving meets the error again, and then tells or asks.
            self.review.documents.sync(self.image)
        self.start_afresh()
        what = str(next(iter(replaced & ~Replaced.STORE)).name).lower()
        self.say(f"Another program changed the {what}: look again")
        return True

    def _enter(self, image: str) -> None:
        if image != self.image:
            if self._outdated:
                self._upkeep.look_again([self.image])
            was_waiting = image in self._upkeep.waiting
            self.view, self._outdated = self._entering(image), False
            if self.is_playing:
                self.view = self.view.let_go()
                if not was_waiting:  # Indexing each frame that passes would halve the speed.
                    del self._upkeep.waiting[image]
            self.note(Event.OPENED)
            self.rest()

    def _is_in_this_clip(self, image: str) -> bool:
        here, there = self.place, self.review.comparer.sequences.place(image)
        return bool(here and there and here.clip is there.clip)

    def _follow_strip(self) -> None:
        """Keep the strip while the view is on its object. Otherwise, a finding brings its series."""
        strip, view = self.strip, self.view
        if strip and strip.is_on(view):
            self.strip = strip if strip.image == self.image else replace(strip, image=self.image)
            return
        self.strip = None
        if (
            view.question is None
            or view.proposal
            or not self.place
            or self.is_playing
            or self.inputs.is_mid_edit()
        ):
            return
        target = Finding.of(view.compared, view.question)
        if len(series := self._index.series(target)) > 1:
            self.strip = Strip.of(Purpose.SERIES, series, target)
            self.note(Event.CHANGED)
            self.rest()

    def _ask_anew(self, earlier: Strip) -> None:
        self.strip = None
        self._index_image()
        self._follow_strip()
        if strip := self.series:
            self.strip = replace(strip.without(earlier.out), home=earlier.home)

    def _skip(self, series: Strip) -> None:
        targets = [shot.target for shot in series.shots if shot.target]
        for target in targets:
            self._queue.pass_over(target)
        skipped = self._filters.skipped | {(each.image, each.id) for each in targets}
        self._filters = replace(self._filters, skipped=skipped)
        self.view = replace(self.view, filters=self._filters)

    def _entering(self, image: str) -> View:
        compared = self.review.show(image)
        return View.entering(compared, self._index.rank(compared), self._filters)

    def _updated(self, compared: ComparedImage) -> View:
        return self.view.updated(compared, self._index.rank(compared), self._filters)

    def _judge_again(self) -> None:
        self.view = replace(self.view, at_end=False)
        self._refresh(go_on=True)

    def _refresh(self, go_on: bool = False) -> None:
        """Compare the image anew, keeping the place in it. `go_on` finds a place where there is none."""
        self._outdated = self.inputs.is_mid_edit()
        if self._outdated:
            return
        before, compared = self.view, self.review.show(self.image)
        arrived = compared.detected is not None and before.compared.detected is None
        view = self._updated(compared)
        is_lost = view.current is None and not view.at_end and (go_on or before.current is not None)
        is_busy = (
            view.selection or view.proposal or view.recalled or (self.strip and view.current is not None)
        )
        if not is_busy and (arrived or is_lost):
            view = view.at(view.first_waiting)
        self.show(view)
        if arrived or view.target != before.target:
            self.rest()
            if not is_busy:
                self.focus(view, self.keeps_view)

    def _index_image(self) -> None:
        if not self._outdated:
            self._upkeep.put(self.image)
        if not self._upkeep.waiting.get(self.image):
            self._upkeep.waiting.pop(self.image, None)

    def _enter_queue(self) -> None:
        """Jump to the head of the queue, once enough images are compared for its order to mean much."""
        compared = self._index.totals["detected"]
        is_whole = self._index.is_complete and (compared or not self._expects_detections)
        if self._awaits_queue and not self._upkeep.waiting and (compared >= ENOUGH_FOR_A_QUEUE or is_whole):
            self._queue.start_over()
            self._follow_queue()

    def _follow_queue(self) -> bool:
        """Go to the next finding of the queue. Gives whether there was one within reach."""
        if self.image in self._upkeep.waiting:
            self._index_image()
        if self._index.needs_reranking:
            self._index.rerank()
        compared_images = {self.image: self.compared}
        for takes_skipped in (False, True):
            if takes_skipped:
                self._queue.start_over()
            for target in self._upcoming():
                if target.image not in compared_images:
                    if len(compared_images) > MOST_LOOKED_AT:
                        return False  # The next key goes on from here.
                    compared_images[target.image] = self.review.as_seen(target.image)
                finding = open_finding(compared_images[target.image], target)
                is_current = target.image == self.image and finding == self.view.current
                if finding is not None and (self._awaits_queue or not is_current):
                    if self._awaits_queue:  # Stepping back must not lead to what was on screen before.
                        self._awaits_queue = False
                        self._queue.trail.clear()
                    self._queue.visit(target)
                    self.open(target.image, target)
                    return True
                self._queue.pass_over(target)
        return False

    def _upcoming(self) -> Iterator[Finding]:
        return self._queue.upcoming(self._filters, self.order.listed)
