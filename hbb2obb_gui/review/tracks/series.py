"""What accepting a series of extras adds: their boxes without the wobble, and boxes for its short gaps."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import NO_TRACK, Box, same_shape
from hbb2obb_gui.core.clips import Clip
from hbb2obb_gui.core.geometry import iou
from hbb2obb_gui.findings.context import NONE
from hbb2obb_gui.findings.finding import Finding, Rows
from hbb2obb_gui.findings.kinds import Accept, Kind
from hbb2obb_gui.findings.tracks.paths import filled_in, smoothed
from hbb2obb_gui.findings.tracks.sightings import LONGEST_GAP
from hbb2obb_gui.review.compared_image import ComparedImage
from hbb2obb_gui.review.document import Document
from hbb2obb_gui.store.records import LeftOut

if TYPE_CHECKING:
    from hbb2obb_gui.review.review import Review

NEAR_IOU = 0.3  # From here on, a box may be that of an object which is expected there.
LONGEST_FILLED = 4  # A longer gap, in frames, may be a time in which the object was hidden.
_FARTHEST_FILLED = 0.5  # A step from frame to frame, in sizes of the box. Beyond it the path is a guess.

Compare = Callable[[str], ComparedImage]


class Placed(NamedTuple):
    """A box that a step will write."""

    image: str
    box: Box
    source: Finding | None = None  # The extra that it adds, or the hand-drawn box that moves there.

    @property
    def moves(self) -> bool:
        return self.source is not None and self.source.is_box


def by_series(review: "Review", targets: Sequence[Finding]) -> list[list[Finding]]:
    """The targets of each series, in the order of the frames. Any other target is a group of its own."""
    groups, index = dict[object, dict[int, Finding]](), review.index
    for at, target in enumerate(targets):
        if (place := review.comparer.sequences.place(target.image)) and not target.is_box:
            series = index.series_of(target)
            if series and groups.setdefault(series, {}).setdefault(place.frame, target) is target:
                continue
        groups["alone", at] = {0: target}
    return [[group[frame] for frame in sorted(group)] for group in groups.values()]


def additions(
    review: "Review",
    compare: Compare,
    targets: Sequence[Finding],
    class_id: int | None,
    without: Collection[str],
) -> Iterator[list[Placed]]:
    """For each object among the targets that lie in frames, its new boxes in the frames' order."""
    place_of = review.comparer.sequences.place
    extras = [each for each in targets if Kind.of(each.row["kind"]).accept is Accept.ADD and not each.is_box]
    for series in (stay for each in by_series(review, extras) for stay in _stays(review, each)):
        if not (first := place_of(series[0].image)):
            continue
        found = {place.frame: each for each in series if (place := place_of(each.image))}
        boxes, by_hand, on_a_track = dict[int, Box](), set[int](), set[int]()
        for frame, target in found.items():
            compared = compare(target.image)
            if (at := target.index_in(compared)) is None or compared.document.locked:
                continue
            box, is_detection = compared.subjects.at(at), compared.comparison.suggests_detection[at]
            boxes[frame] = box._replace(track=NO_TRACK) if is_detection else box
            if not same_shape(box, compared.comparison.subjects.at(at).as_new(compared.document.labels.form)):
                by_hand.add(frame)
            if compared.comparison.enters[at]:  # Each frame that its labelled track lacks is a finding.
                on_a_track.add(frame)
        if not boxes:
            continue
        boxes |= {at: box for at, box in smoothed(first.clip, boxes).items() if at not in by_hand}
        for start, end in pairwise(list(boxes)):
            fills = (
                {} if {start, end} & on_a_track else _fills(first.clip, start, boxes[start], end, boxes[end])
            )
            for frame, box in fills.items():
                image = first.clip.images[frame]
                if image not in without and _may_fill(review, compare(image), box):
                    boxes[frame] = box
        one_class = voted_class([each.row for each in series]) if class_id is None else class_id
        yield [
            Placed(first.clip.images[frame], boxes[frame]._replace(class_id=one_class), found.get(frame))
            for frame in sorted(boxes)
        ]


def _stays(review: "Review", series: list[Finding]) -> Iterator[list[Finding]]:
    """A place is one question, but what comes to it after a long while may be another object."""
    start = 0
    for at, (before, after) in enumerate(
        pairwise(review.comparer.sequences.place(each.image) for each in series), 1
    ):
        assert before and after
        videos = before.clip.videos
        if after.frame - before.frame > LONGEST_GAP + 1 or videos[after.frame] != videos[before.frame]:
            yield series[start:at]
            start = at
    yield series[start:]


def voted_class(findings: Iterable[Rows]) -> int:
    """The one class of a series, by confidence. A labelled track's outweighs any detections."""
    votes = defaultdict[int, float](float)
    for row in findings:
        votes[int(row["class_id"])] += np.nan_to_num(row["confidence"], nan=1) if row["detected"] else 1e6
    return max(sorted(votes), key=votes.__getitem__)


def takes_boxes(document: Document) -> bool:
    return not document.locked and not document.latest(LeftOut)


def _fills(clip: Clip, start: int, first: Box, end: int, last: Box) -> dict[int, Box]:
    time = clip.times[end] - clip.times[start]
    if end == start + 1 or time > LONGEST_FILLED + 1:
        return {}
    way = np.abs(last.bounds[:2] - first.bounds[:2]) / np.maximum(first.bounds[2:], last.bounds[2:]).clip(1)
    return filled_in(clip, start, first, end, last) if way.max() <= _FARTHEST_FILLED * time else {}


def _may_fill(review: "Review", compared: ComparedImage, box: Box) -> bool:
    """Not where a box may be the object's, or where a question about it was or will be asked."""
    found = compared.comparison
    asked = (found.box == NONE) & (review.index.rank(compared).listed | ~compared.undecided)
    others = np.concatenate([found.boxes.corners, found.subjects.corners[asked]])
    return takes_boxes(compared.document) and iou(others, box.corners).max(initial=0) < NEAR_IOU
