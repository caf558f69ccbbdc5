"""What the gallery shows: a snapshot of the index, whose order never changes, and each item's state."""

from collections import Counter
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import Box, Boxes, same_place
from hbb2obb_gui.core.geometry import Indices, Mask, iou, to_corners
from hbb2obb_gui.core.progress import SILENT, Progress
from hbb2obb_gui.dataset.labels.diff import match_boxes
from hbb2obb_gui.findings.compare import NONE, Kind
from hbb2obb_gui.findings.crops import Window, window_around
from hbb2obb_gui.findings.looks import LOOK, Looks, looks_of
from hbb2obb_gui.review.box_counts import BoxBin, binned_boxes, box_batches
from hbb2obb_gui.review.image_review import SAME_FINDING_IOU, ImageReview
from hbb2obb_gui.review.index.entries import BOX, FINDING, FLAGGED, UNDECIDED
from hbb2obb_gui.review.index.index import FindingIndex
from hbb2obb_gui.review.index.outlines import Outlined
from hbb2obb_gui.review.index.queue import Target
from hbb2obb_gui.review.index.table import DEAD, Rows, select
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.store.records import Verdict

ALL, ONLY_FLAGGED, BOXES = -1, -2, -3  # A choice's `what` is one of these, or a Kind.


class Order(IntEnum):
    USUAL = 0  # Findings by priority, and boxes by image.
    ODDEST = 1
    SIZE = 2
    SHAPE = 3
    ALIKE = 4


class Choice(NamedTuple):
    what: int = ALL
    class_id: int | None = None
    order: int = Order.USUAL
    alike_to: tuple[float, ...] = ()  # For Order.ALIKE: the vector of the look to compare with.
    within: BoxBin | None = None  # For BOXES: only those of one bar of the statistics.

    @property
    def needs_looks(self) -> bool:
        return self.order in (Order.ODDEST, Order.ALIKE)


class State(IntEnum):
    OPEN = 0
    FLAGGED = 1
    ACCEPTED = 2
    REJECTED = 3
    CHECKED = 4
    CHANGED = 5
    DELETED = 6


_STATES = {
    Verdict.FLAG: State.FLAGGED,
    Verdict.ACCEPT: State.ACCEPTED,
    Verdict.COVERED: State.ACCEPTED,
    Verdict.REJECT: State.REJECTED,
    Verdict.CHECKED: State.CHECKED,
    Verdict.EDIT: State.CHANGED,
    Verdict.DELETE: State.DELETED,
}


class GalleryItems:
    """An item is known by its place in `rows`, which are FINDING rows or, for BOXES, BOX rows."""

    def __init__(
        self,
        session: Session,
        index: FindingIndex,
        choice: Choice,
        progress: Progress = SILENT,
        *,
        empty: bool = False,
    ) -> None:
        self._session, self._index, self.choice = session, index, choice
        self._seen = session.documents.held.copy()  # To notice changes, each of which replaces a document.
        self._latest: Outlined | None = None
        self.coverage = coverage(index)
        self.counts: dict[int, int] = {}  # How many items each `what` would show.
        self.class_counts = Counter[int]()
        self.rows: Rows = np.zeros(0, FINDING) if empty else self._sorted(self._take(progress))
        self._waiting = State.FLAGGED if choice.what == ONLY_FLAGGED else State.OPEN
        self.states = np.full(len(self.rows), self._waiting, np.int8)
        self.classes = self.rows["class_id"].copy()  # As they are now.

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def of_boxes(self) -> bool:
        return self.choice.what == BOXES

    @property
    def waiting(self) -> Mask:
        """The items that haven't been decided or changed since the snapshot."""
        return np.asarray(self.states == int(self._waiting))

    def is_waiting(self, place: int) -> bool:
        return int(self.states[place]) == self._waiting

    def image(self, place: int) -> str:
        return self._index.images[int(self.rows["image"][place])]

    def class_name(self, class_id: int) -> str:
        return self._session.dataset.names.label(class_id)

    def kind(self, place: int) -> Kind | None:
        return None if self.of_boxes else Kind(self.rows["kind"][place])

    def proposal(self, place: int) -> Rows | None:
        """The detector's box, where that isn't the item itself."""
        if self.kind(place) in (None, Kind.EXTRA, Kind.UNLIKE) or self.rows["proposed_class"][place] == NONE:
            return None
        return np.asarray(self.rows["proposed_box"][place])

    def window(self, place: int, size: tuple[int, int]) -> Window:
        box, proposal = self.rows["box"][place], self.proposal(place)
        return window_around([box] if proposal is None else [box, proposal], size)

    def drawn(self, place: int) -> tuple[Box, Box | None, Boxes]:
        """The item, its proposal, and its image's other hand-drawn boxes. For any thread."""
        latest, row = self._outlined(place), self.rows[place]
        return *latest.drawn(row), latest.boxes[~same_place(latest.boxes.bounds, row["box"])]

    def _looks(self, rows: Rows) -> Looks:
        """The look of each row's box, or zeros where it has none."""
        looks = np.zeros(len(rows), LOOK)
        for places in _by_image(rows, np.arange(len(rows))):
            known = self._session.looks.of(self._index.images[rows["image"][places[0]]])
            looks[places] = looks_of(
                Boxes.from_rows(np.column_stack([rows["class_id"][places], rows["box"][places]])), known
            )
        return looks

    def reason(self, place: int) -> str:
        if self.of_boxes:
            width, height = self._outlined(place).subject(self.rows[place]).frame[2:4]
            return f"{self.class_name(self.classes[place])}, {width:.0f} × {height:.0f} pixels"
        remark = (
            self._outlined(place).remark(self.rows[place])
            if self.kind(place) in (Kind.FIT, Kind.DISPUTED)
            else ""
        )
        return self._index.ranker.reason(self.rows["evidence"][place], self.class_name, remark)

    def claim(self, place: int) -> str:
        return self._index.ranker.claim(self.rows["evidence"][place], self.rows[place], self.class_name)

    def targets(self, places: Indices) -> list[Target]:
        images = map(self._index.images.__getitem__, self.rows["image"][places].tolist())
        kinds = [None] * len(places) if self.of_boxes else map(Kind, self.rows["kind"][places].tolist())
        boxes = map(tuple, self.rows["box"][places].tolist())
        targets = list(map(Target, images, kinds, boxes, self.classes[places].tolist()))
        return [
            replace(each, suggested=int(self.rows["proposed_class"][place]))
            if each.kind is Kind.UNLIKE
            else each
            for each, place in zip(targets, places.tolist(), strict=True)
        ]

    def place_of(self, other: "GalleryItems", place: int) -> int | None:
        """Where an item of another snapshot is in this one."""
        row = other.rows[place]
        near = np.flatnonzero(self.rows["image"] == row["image"])
        same = near[(self.rows["box"][near] == row["box"]).all(axis=1)].tolist()
        return next((each for each in same if self.kind(each) == other.kind(place)), None)

    def update(self) -> Indices:
        """Read the images that have changed. Gives the items that wait again, as after an undo."""
        held, seen, was_waiting = self._session.documents.held.copy(), self._seen, self.waiting
        changed = (image for image in held.keys() | seen.keys() if held.get(image) is not seen.get(image))
        numbers = [self._index.numbers[image] for image in changed if image in self._index.numbers]
        self._seen = held
        is_changed = np.zeros(len(self._index.images), dtype=bool)
        is_changed[numbers] = True
        for of_image in _by_image(self.rows, np.flatnonzero(is_changed[self.rows["image"]])):
            review = self._session.review(self.image(of_image[0]), quick=True)
            (self._read_boxes if self.of_boxes else self._read_findings)(review, of_image)
        return np.flatnonzero(self.waiting & ~was_waiting)

    def _outlined(self, place: int) -> Outlined:
        latest = self._latest
        if latest is None or latest.image != self.image(place):
            latest = self._latest = Outlined(self._session, self.image(place))
        return latest

    def _read_boxes(self, review: ImageReview, places: Indices) -> None:
        boxes, rows = review.comparison.boxes, self.rows[places]
        shown = Boxes.from_rows(np.column_stack([rows["class_id"], rows["box"]]))
        found = match_boxes(shown, Boxes.from_rows(boxes.rows()), None)  # The rows hold bounds alone.
        self.states[places] = State.DELETED
        for row, box in found.items():
            self.classes[places[row]] = boxes.classes[box]
            self.states[places[row]] = (
                State.OPEN if boxes.classes[box] == shown.classes[row] else State.CHANGED
            )

    def _read_findings(self, review: ImageReview, places: Indices) -> None:
        boxes = review.comparison.boxes
        for place, item in zip(places.tolist(), self.targets(places), strict=True):
            if (finding := item.finding_in(review)) is not None:
                decision = review.decisions[finding]
                self.states[place] = _STATES[decision.verdict] if decision else State.OPEN
                self.classes[place] = review.comparison.subjects.classes[finding]
                continue
            # The labels have changed so that the finding is gone. Look for what became of its box.
            proposal = self.proposal(place)
            former = to_corners([item.box, item.box if proposal is None else proposal.tolist()])
            overlap = iou(boxes.corners[:, None], former[None]).max(axis=1)
            if item.kind is not Kind.DUPLICATE and overlap.max(initial=0) >= SAME_FINDING_IOU:
                self.classes[place] = boxes.classes[overlap.argmax()]
                self.states[place] = State.ACCEPTED if item.kind is Kind.EXTRA else State.CHANGED
            else:
                self.states[place] = State.CHANGED if item.kind is Kind.EXTRA else State.DELETED

    def _sorted(self, rows: Rows) -> Rows:
        (width, height), order = np.maximum(rows["box"][:, 2:], 1e-3).T, self.choice.order
        if self.choice.needs_looks:
            looks = self._looks(rows)
            if order == Order.ALIKE:
                keys = -(looks["vector"].astype(np.float32) @ np.array(self.choice.alike_to, np.float32))
            else:
                keys = np.where(looks["doubt"] == 0, np.inf, -looks["doubt"])
        elif order == Order.USUAL:
            return rows
        else:
            keys = width * height if order == Order.SIZE else width / height
        return select(rows, np.argsort(keys, kind="stable"))

    def _take(self, progress: Progress) -> Rows:
        index, (what, class_id, *_) = self._index, self.choice
        rows = index.findings(UNDECIDED, FLAGGED)
        rows = select(rows, rows["image"] != DEAD)  # Another thread may have been changing the index.
        undecided = rows["verdict"] == UNDECIDED
        self.counts = _counts(rows["kind"][undecided]) | {
            ALL: int(undecided.sum()),
            ONLY_FLAGGED: int((~undecided).sum()),
            BOXES: index.totals["boxes"],
        }
        if what == BOXES:
            return self._take_boxes(progress)
        chosen = ~undecided if what == ONLY_FLAGGED else undecided & ((rows["kind"] == what) | (what == ALL))
        self.class_counts.update(_counts(rows["class_id"][chosen]))
        return select(rows, chosen if class_id is None else chosen & (rows["class_id"] == class_id))

    def _take_boxes(self, progress: Progress) -> Rows:
        """With no class chosen, a bin's boxes are of all classes; without a bin, the first class is used."""
        index, class_id, within = self._index, self.choice.class_id, self.choice.within
        session, parts = self._session, [np.zeros(0, BOX)]
        if not within:
            self.class_counts.update(index.class_counts())
            if class_id is None:
                class_id = min(self.class_counts, default=0)
                self.choice = self.choice._replace(class_id=class_id)
            numbers = np.flatnonzero(index.images_with(None, class_id))
            for _, boxes, _ in box_batches(session, index, numbers, False, progress):
                parts.append(select(boxes, boxes["class_id"] == class_id))
            return np.concatenate(parts)
        numbers = np.flatnonzero(index.summaries["indexed"])
        for batch, bins, _ in binned_boxes(session, index, numbers, within.own_sides, progress):
            boxes = select(batch, bins[within.measure] == within.number)
            self.class_counts.update(_counts(boxes["class_id"]))
            parts.append(boxes if class_id is None else select(boxes, boxes["class_id"] == class_id))
        return np.concatenate(parts)


def coverage(index: FindingIndex) -> tuple[int, int]:
    """The number of images that the scan has read, and of those with detections."""
    return index.totals["indexed"], index.totals["detected"]


def _by_image(rows: Rows, places: Indices) -> list[Indices]:
    """The places, in one group for each image."""
    places = places[np.argsort(rows["image"][places], kind="stable")]
    return np.split(places, np.flatnonzero(np.diff(rows["image"][places])) + 1) if len(places) else []


def _counts(values: Rows) -> dict[int, int]:
    return dict(zip(*(part.tolist() for part in np.unique(values, return_counts=True)), strict=True))
