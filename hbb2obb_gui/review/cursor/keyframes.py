"""Guess which of the annotator's boxes in other frames are those of the object in hand."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from hbb2obb_gui.core.boxes import Box, same_place
from hbb2obb_gui.core.clips import FramePlace
from hbb2obb_gui.core.geometry import Floats, match_greedily
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.findings.finding import Finding
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.review.tracks.editing import (
    MOST_BETWEEN,
    are_two_objects,
    located,
    reader,
    target_at,
)
from hbb2obb_gui.review.tracks.pixels import follow
from hbb2obb_gui.review.tracks.series import NEAR_IOU
from hbb2obb_gui.store.records import Decision, Verdict, of_type

_TRACK_END_WITHIN = 50  # In frames.
_FARTHEST_OFF = 1.0  # From the way that two keyframes suggest, in sizes of the box.


class _Key:
    """A hand-drawn box in a frame."""

    def __init__(self, review: Review, image: str, number: int) -> None:
        place = review.comparer.sequences.place(image)
        assert place
        self._review, self.image, self.number, (self.clip, self.frame) = review, image, number, place
        self.box = review.comparer.follower.boxes(image).at(number)

    @cached_property
    def track(self) -> dict[str, int]:
        return dict(self._review.comparer.follower.track_of(self.image, self.number))

    def may_join(self, other: "_Key") -> bool:
        """Not if either one's object has another box in the other's frame."""
        return (
            self.box.class_id == other.box.class_id
            and not are_two_objects(self._review, self.image, self.box, other.image, other.box)
            and other.track.get(self.image, self.number) == self.number
            and self.track.get(other.image, other.number) == other.number
        )

    def distance(self, bounds: Floats) -> float:
        own = self.box.bounds
        growth = np.log(np.maximum(own[2:], 1) / np.maximum(bounds[2:], 1))
        return float(np.hypot(*(own - bounds)[:2]) / max(own[2:].max(), 1) + np.abs(growth).mean())


def keyframes(review: Review, box: Finding, progress: Progress) -> list[Finding]:
    """In the frames' order, this box among them. Empty if there is no other.

    The second is in the frame where one was last drawn or fixed, else at the end of its track.
    """
    own = _Key(review, box.image, located(review, box)[0])
    place = FramePlace(own.clip, own.frame)
    edited = [_Key(review, *each) for each in dict.fromkeys(_edited_by_hand(review, place))]
    if other := next(filter(own.may_join, edited), None):
        rivals = [each for each in edited if each.frame == other.frame and own.may_join(each)]
        if len(rivals) > 1:
            expected = _carried(review, own, other.frame, progress)
            other = min(rivals, key=lambda each: (own.image not in each.track, each.distance(expected)))
    else:
        ends = (_Key(review, *each) for each in _track_ends(review, place, own.box))
        other = next(filter(own.may_join, ends), None)
    if not other:
        return []
    keys = {own.frame: own, other.frame: other}
    for frame in sorted({each.frame for each in edited} - keys.keys(), key=lambda at: abs(at - own.frame)):
        if further := _further(list(keys.values()), edited, frame):
            keys[frame] = further
    return [
        box if at == own.frame else target_at(review, keys[at].image, keys[at].number) for at in sorted(keys)
    ]


def _carried(review: Review, key: _Key, frame: int, progress: Progress) -> Floats:
    """Where its pixels are in that frame or, if they get lost, where they were heading."""
    way = 1 if frame > key.frame else -1
    frames, start = range(key.frame, frame + way, way), key.box.bounds
    steps = follow(reader(review, progress, len(frames)), key.clip, frames, start)
    sure = [(count, each.bounds) for count, each in enumerate(steps, 1) if each.is_sure]
    count, last = sure[-1] if sure else (1, start)
    return np.append(start[:2] + (last - start)[:2] * (len(frames) - 1) / count, last[2:])


def _further(keys: list[_Key], edited: list[_Key], frame: int) -> _Key | None:
    """One between the keys is kept as it is. One beyond them counts only if nothing else lies between."""
    near, next_near = sorted(keys, key=lambda each: abs(each.frame - frame))[:2]
    share = (frame - near.frame) / (next_near.frame - near.frame)
    expected = near.box.bounds + share * (next_near.box.bounds - near.box.bounds) * (1, 1, 0, 0)
    is_between = min(each.frame for each in keys) < frame < max(each.frame for each in keys)
    by_hand = {each.image for each in (*edited, *keys)}
    between = near.clip.images[min(frame, near.frame) + 1 : max(frame, near.frame)]
    for each in sorted(
        (each for each in edited if each.frame == frame), key=lambda key: key.distance(expected)
    ):
        is_near = each.distance(expected) < _FARTHEST_OFF or near.track.get(each.image) == each.number
        if not (is_near and all(map(each.may_join, keys))):
            continue
        if is_between or (each.track.keys() <= by_hand and near.track.keys().isdisjoint(between)):
            return each
    return None


def _edited_by_hand(review: Review, place: FramePlace) -> Iterator[tuple[str, int]]:
    """In the clip's other frames, the latest first. A step in many frames was not made by hand."""
    for step in reversed(review.steps.done):
        if len({change.image for change in step.changes}) != 1:
            continue
        image = step.changes[0].image
        other = review.comparer.sequences.place(image)
        if other and other.clip is place.clip and 0 < abs(other.frame - place.frame) <= MOST_BETWEEN + 1:
            bounds = review.comparer.follower.boxes(image).bounds
            for decision in of_type(step.changes[-1].added, Decision):
                if decision.verdict is Verdict.EDIT:
                    yield from (
                        (image, at)
                        for at in np.flatnonzero(same_place(bounds, np.array(decision.box))).tolist()
                    )


def _track_ends(review: Review, place: FramePlace, box: Box) -> Iterator[tuple[str, int]]:
    """Where tracks break off on their way to this box, the likeliest first."""
    (video, frame), follower, ends = place, review.comparer.follower, []
    for way in (-1, 1):
        frames = range(frame + way, np.clip(frame + way * (_TRACK_END_WITHIN + 1), -1, len(video)), way)
        for nearer, other in pairwise(frames):
            boxes, next_boxes = (follower.boxes(video.images[each]) for each in (other, nearer))
            goes_on = np.isin(
                range(len(boxes)), match_greedily(boxes.corners, next_boxes.corners, NEAR_IOU)[0]
            )
            sizes = np.sqrt(boxes.sides.prod(axis=1).clip(1) / max(box.bounds[2:].prod(), 1))
            way_off = np.hypot(*(boxes.centres - box.bounds[:2]).T) / max(box.bounds[2:].max(), 1)
            cost = way_off / (1 + abs(other - frame) / 4) + np.abs(np.log(sizes))
            ends += [(cost[at], other, nearer, at) for at in np.flatnonzero(~goes_on & (cost < 1.5)).tolist()]
    for _, other, nearer, at in sorted(ends):
        if video.images[nearer] not in dict(follower.track_of(video.images[other], at)):
            yield video.images[other], at
