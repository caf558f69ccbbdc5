"""Where the annotator is in one image: the current finding, the selection, and what the filters show.

A shape is what can be selected: hand-drawn box `i` is shape `i`, and the extra of detection `d` is `-1 - d`.
"""

from dataclasses import dataclass

import numpy as np

from hbb2obb_gui.boxes import Boxes
from hbb2obb_gui.findings.compare import NONE, Kind
from hbb2obb_gui.geometry import Floats, Indices, Mask, hull
from hbb2obb_gui.index.index import Ranks
from hbb2obb_gui.index.queue import Target
from hbb2obb_gui.review.image_review import ImageReview


@dataclass(frozen=True)
class Filters:
    hidden_kinds: frozenset[int] = frozenset()
    hidden_classes: frozenset[int] = frozenset()
    weak: bool = False  # Show the weak findings that the ranking lists.

    def allow(self, kinds: Indices, classes: Indices) -> Mask:
        allowed = np.ones(len(kinds), dtype=bool)
        for values, hidden in ((kinds, self.hidden_kinds), (classes, self.hidden_classes)):
            if hidden:
                allowed &= ~np.isin(values, list(hidden))
        return allowed


@dataclass(frozen=True)
class Shapes:
    """What the filters show, one entry per shape."""

    ids: Indices
    corners: Floats
    kinds: Indices
    classes: Indices
    settled: Mask  # A finding that has had its answer.

    def corners_of(self, shapes: list[int]) -> Floats:
        return self.corners[[int(np.flatnonzero(self.ids == shape)[0]) for shape in shapes]].reshape(-1, 4)


class Cursor:
    def __init__(self, review: ImageReview, ranks: Ranks, filters: Filters) -> None:
        self.review, self.ranks, self.filters = review, ranks, filters
        self.current: int | None = None
        self.selection: list[int] = []
        self.at_end = False  # Past the image's last finding.
        self._filter()
        first, flagged = self.first_waiting(), self.shown[review.flagged[self.shown]].tolist()
        self.go_to(next(iter(flagged), None) if first is None else first)

    @property
    def waiting(self) -> Indices:
        """The undecided findings that the filters show."""
        return self.shown[self.review.undecided[self.shown]]

    @property
    def item(self) -> Target | None:
        return None if self.current is None else Target.of(self.review, self.current)

    def update(self, review: ImageReview, ranks: Ranks, filters: Filters) -> None:
        """Take a new state of the same image, and keep the place in it as far as it still exists."""
        item, before = self.item, self.review.comparison
        self.review, self.ranks, self.filters = review, ranks, filters
        self.current = item.finding_in(review) if item else None
        self._filter()
        if self.current is not None and self.current not in self.shown:
            self.current = None
        after, visible = review.comparison, set(self.shapes.ids.tolist()) if self.selection else set()
        same_boxes = len(after.boxes) == len(before.boxes)
        same_detections = after.detections.equals(before.detections)
        self.selection = [
            shape
            for shape in self.selection
            if shape in visible and (same_boxes if shape >= 0 else same_detections)
        ]

    def first_waiting(self) -> int | None:
        waiting = self.waiting
        return int(waiting[0]) if len(waiting) else None

    def go_to(self, finding: int | None) -> None:
        self.current, self.selection, self.at_end = finding, [], finding is None
        if finding is not None and finding not in self.shown:
            self._filter(also=finding)

    def following(self) -> list[Target]:
        """The next few undecided findings. Ask before a change, and pass them to `advance` after it."""
        waiting = self.waiting
        later = waiting if self.current is None else waiting[waiting > self.current]
        return [Target.of(self.review, finding) for finding in later[:8].tolist()]

    def advance(self, following: list[Target]) -> None:
        found = (item.finding_in(self.review) for item in following)
        undecided = (each for each in found if each is not None and self.review.undecided[each])
        self.go_to(next(undecided, self.first_waiting()))

    def step(self, direction: int) -> None:
        """To the next or previous finding, decided or not."""
        shown = self.shown.tolist()
        if self.current is not None:
            position = max(0, shown.index(self.current) + direction)
        elif direction > 0 and (first := self.first_waiting()) is not None:
            position = shown.index(first)
        else:
            position = len(shown) - (direction < 0)
        self.go_to(shown[position] if 0 <= position < len(shown) else None)

    def select(self, shapes: list[int]) -> None:
        """A lone shape's finding becomes the current one."""
        self.selection, self.at_end = list(dict.fromkeys(shapes)), False
        findings = self.findings_of(self.selection) if len(self.selection) == 1 else []
        if self.current not in findings:
            undecided = [finding for finding in findings if self.review.undecided[finding]]
            self.current = next(iter(undecided or findings), None)

    def deselect(self) -> None:
        """An edited box's finding doesn't stay current: Enter would take the edit back."""
        stays = self.current is not None and not self.review.is_edited(self.current)
        self.go_to(self.current if stays else self.first_waiting())

    def step_shape(self, direction: int) -> None:
        """To the next or previous box, matched ones too."""
        ids = self.shapes.ids.tolist()
        if ids:
            last = self.selection[-1] if self.selection else None
            position = ids.index(last) + direction if last in ids else min(direction, 0)
            self.select([ids[position % len(ids)]])

    def findings_of(self, shapes: list[int]) -> list[int]:
        return list(self.shown[np.isin(self._shape_of[self.shown], shapes)].tolist())

    def shape_of(self, finding: int) -> int:
        return int(self._shape_of[finding])

    def targets(self) -> list[int]:
        """The shapes that a key acts on: the selection, else the current finding's."""
        return self.selection or ([] if self.current is None else [self.shape_of(self.current)])

    def findings_to_decide(self) -> list[int]:
        if len(self.selection) > 1:
            return [each for each in self.findings_of(self.selection) if self.review.undecided[each]]
        return [] if self.current is None else [self.current]

    def counterpart(self) -> Floats | None:
        """The corners of what the current finding proposes in its box's place, or of a duplicate's twin."""
        found, finding = self.review.comparison, self.current
        if finding is None or found.box[finding] == NONE:
            return None
        if found.twin[finding] != NONE:
            return found.boxes.at(found.twin[finding]).corners
        detection = found.detection[finding]
        return None if detection == NONE else found.detections.at(detection).corners

    def focus(self) -> Floats | None:
        """The corners of all that the annotator has to see in order to judge."""
        corners = self.shapes.corners_of(self.targets())
        if not len(corners):
            return None
        around = np.concatenate([corners[:, :2].min(axis=0), corners[:, 2:].max(axis=0)])
        other = self.counterpart()
        return around if other is None else hull(around, other)

    def _filter(self, also: int | None = None) -> None:
        review, found, filters = self.review, self.review.comparison, self.filters
        earned = self.ranks.listed & (filters.weak | ~review.undecided)
        if self.current is not None:
            earned[self.current] = True
        shown = (~found.weak | earned) & filters.allow(found.kind, found.subjects.classes)
        if also is not None:
            shown[also] = True
        self.shown: Indices = np.flatnonzero(shown)
        self._shape_of = np.where(found.box == NONE, -1 - found.detection, found.box)

        on_box = shown & (found.box != NONE)
        kinds = found.box_kind.copy()
        kinds[found.box[on_box][::-1]] = found.kind[on_box][::-1]
        open_ = review.undecided | review.flagged
        settled = kinds < Kind.MATCHED
        settled[found.box[on_box & open_]] = False
        settled[found.twin[on_box & open_ & (found.twin != NONE)]] = False
        visible = filters.allow(kinds, found.boxes.classes)
        visible[found.box[on_box]] = True
        boxes, extras = np.flatnonzero(visible), np.flatnonzero(shown & (found.box == NONE))
        drawn = Boxes.joined([found.boxes[boxes], review.subjects[extras]])
        self.shapes = Shapes(
            ids=np.concatenate([boxes, self._shape_of[extras]]),
            corners=drawn.corners,
            kinds=np.concatenate([kinds[boxes], found.kind[extras]]),
            classes=drawn.classes,
            settled=np.concatenate([settled[boxes], ~open_[extras]]),
        )
