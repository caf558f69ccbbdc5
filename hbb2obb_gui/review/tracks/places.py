"""Places that hold for a whole sequence: regions to ignore, and false alarms that stay where they are."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from hbb2obb_gui.core.boxes import NO_BOXES, Box, Boxes, rounded, same_place
from hbb2obb_gui.core.clips import Clip, carried
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import SAME_BOX_IOU, SAME_OBJECT_IOU, Floats, iou, to_corners
from hbb2obb_gui.findings.finding import Finding
from hbb2obb_gui.findings.kinds import DETECTION
from hbb2obb_gui.review.document import Document
from hbb2obb_gui.review.tracks.series import by_series
from hbb2obb_gui.store.changes import Change
from hbb2obb_gui.store.records import IgnoredPlace, of_type

if TYPE_CHECKING:
    from hbb2obb_gui.review.review import Review

_FEWEST_FRAMES = 3  # In fewer, a moving object may seem to stay.
_LONG_STAY = 50


class IgnoredPlaces:
    """Each is a record of the frame in which it was made, and applies to all the frames of that clip."""

    def __init__(self, review: "Review") -> None:
        self._review = review
        self._by_image: dict[str, tuple[IgnoredPlace, ...]] = {}
        self._by_clip: dict[Clip, Boxes] = {}

    def reload(self) -> None:
        by_image = dict[str, tuple[IgnoredPlace, ...]]()
        if self._review.comparer.sequences.clips:
            for image, place in self._review.store.journal.standing(IgnoredPlace):
                by_image[image] = (*by_image.get(image, ()), place)
        self._by_image, self._by_clip = by_image, {}

    def take(self, document: Document) -> bool:
        """Gives whether the frame's places have changed."""
        places = of_type(document.records, IgnoredPlace)
        if places == self._by_image.get(document.image, ()):
            return False
        self._by_image, self._by_clip = self._by_image | {document.image: places}, {}
        return True

    def records(self, image: str) -> list[tuple[str, IgnoredPlace]]:
        """Those that apply to the image, each with the frame that keeps it."""
        place = self._review.comparer.sequences.place
        own = place(image)
        frames = [
            each for each in self._by_image if own and (other := place(each)) and other.clip is own.clip
        ]
        return [(frame, each) for frame in sorted(frames) for each in self._by_image[frame]]

    def handed_to(self, documents: Sequence[Document]) -> list[Document]:
        """A part of the dataset. The first frame of each clip takes the places that other parts keep."""
        images, clips, handed = {each.image for each in documents}, set[Clip](), []
        for document in documents:
            if (place := self._review.comparer.sequences.place(document.image)) and place.clip not in clips:
                clips.add(place.clip)
                others = (each for frame, each in self.records(document.image) if frame not in images)
                document = replace(document, records=(*document.records, *others))
            handed.append(document)
        return handed

    def of(self, image: str) -> Boxes:
        """A region has the class NONE, and a false alarm its own."""
        place = self._by_image and self._review.comparer.sequences.place(image)
        if not place:
            return NO_BOXES
        by_clip = self._by_clip
        if place.clip not in by_clip:
            by_clip[place.clip] = Boxes.of(
                [Box(each.class_id, np.array(each.box)) for _, each in self.records(image)]
            )
        return by_clip[place.clip]


def regions_of(review: "Review", image: str) -> Boxes:
    """The false alarms' places too, which are removed in the same way."""
    return review.comparer.places.of(image)


def region_change(review: "Review", image: str, bounds: Floats) -> Change:
    if not review.comparer.sequences.place(image):
        raise InputError(f"{image} is not a frame of a sequence, so no region can be ignored in all of them.")
    return Change(image, added=(IgnoredPlace(rounded(bounds)),))


def region_removal(review: "Review", image: str, bounds: Floats) -> Change:
    for frame, each in review.comparer.places.records(image):
        if same_place(np.array(each.box), bounds):
            return Change(frame, removed=(each,))
    raise InputError(f"The sequence of {image} has no such region to ignore.")


def still_dismissal(review: "Review", targets: Sequence[Finding]) -> list[Change]:
    """For each whole series of extras among the targets that stays in one place, a record of that place."""
    extras = [each for each in targets if each.row["kind"] == DETECTION and not each.is_box]
    if len(extras) < _FEWEST_FRAMES or not review.comparer.sequences.clips:
        return []
    sizes, changes = review.index.series_sizes(), []
    for series in by_series(review, extras):
        is_whole = len(series) >= sizes[review.index.series_of(series[0])]
        if is_whole and (place := still_place(review, series)):
            changes.append(Change(series[0].image, added=(place,)))
    return changes


def still_place(review: "Review", series: Sequence[Finding]) -> IgnoredPlace | None:
    """Where a series of extras stays, if it does. Any thread may ask."""
    extras = [each for each in series if each.row["kind"] == DETECTION]
    place = _place_of(extras) if len(extras) >= _FEWEST_FRAMES else None
    return place if place and _is_seen_to_stay(review, extras, place) else None


def _is_seen_to_stay(review: "Review", series: Sequence[Finding], place: IgnoredPlace) -> bool:
    """Before a moving camera, a real object may keep its place for a while. A bonnet keeps it for long."""
    first, last = (review.comparer.sequences.place(series[at].image) for at in (0, -1))
    assert first and last
    bounds = np.array([place.box])
    moved = carried(bounds, first.clip.poses(range(first.frame, last.frame + 1))[-1:])
    return len(series) >= _LONG_STAY or bool(iou(to_corners(bounds), to_corners(moved))[0] >= SAME_BOX_IOU)


def _place_of(series: Iterable[Finding]) -> IgnoredPlace | None:
    boxes = Boxes.of([each.drawn[0] for each in series])
    middle = np.median(boxes.bounds, axis=0)
    overlap = iou(boxes.corners, to_corners(middle))
    if np.median(overlap) < SAME_BOX_IOU or np.quantile(overlap, 0.1) < SAME_OBJECT_IOU:
        return None
    classes, counts = np.unique(boxes.classes, return_counts=True)
    return IgnoredPlace(rounded(middle), int(classes[counts.argmax()]))
