"""The track ids of new boxes, in labels that hold ids."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from hbb2obb_gui.core.boxes import NO_TRACK, Box
from hbb2obb_gui.core.clips import Clip, carried, inverted
from hbb2obb_gui.core.geometry import SAME_OBJECT_IOU, iou, to_corners
from hbb2obb_gui.review.tracks.series import NEAR_IOU, Placed

if TYPE_CHECKING:
    from hbb2obb_gui.review.review import Review

REACH = 5  # A box may continue a track that has a box within so many frames.


class IdGiver:
    """Gives the ids for one step, so that none comes twice in a frame."""

    def __init__(self, review: "Review") -> None:
        self._review = review
        self._given = set[tuple[str, int]]()

    def numbered(self, placed: Sequence[Placed]) -> list[Placed]:
        """One object's new boxes get their own id, that of a track which they continue, or else a new one."""
        boxes = {each.image: each.box for each in placed if not each.moves}
        if not boxes or not (labels := self._review.documents.get(next(iter(boxes))).labels).holds_tracks:
            return list(placed)
        own = [box.track for box in boxes.values() if box.track != NO_TRACK]
        if (track := self._first_free(own, boxes) if own else self.continued(boxes)) == NO_TRACK:
            track = labels.unused_track()
        self._given.update((image, track) for image in boxes)
        return [each if each.moves else each._replace(box=each.box._replace(track=track)) for each in placed]

    def continued(self, boxes: Mapping[str, Box]) -> int:
        """The id of the labelled track that these boxes, by image, continue. NO_TRACK if there is none."""
        return self._first_free([track for _, track in sorted(self._leads(boxes), reverse=True)], boxes)

    def _first_free(self, tracks: list[int], images: Mapping[str, Box]) -> int:
        free = (each for each in dict.fromkeys(tracks) if not any(self._has(image, each) for image in images))
        return next(free, NO_TRACK)

    def _has(self, image: str, track: int) -> bool:
        document = self._review.comparer.follower.document(image) or self._review.documents.get(image)
        ids = *document.boxes.track_ids, *document.labels.regions(document.size).track_ids
        return (image, track) in self._given or track in ids

    def _leads(self, boxes: Mapping[str, Box]) -> Iterator[tuple[float, int]]:
        """The tracks that lead to either end of a run of these boxes, each with how well it does."""
        for image, box in boxes.items():
            if place := self._review.comparer.sequences.place(image):
                clip, frame = place
                for way in (-1, 1):
                    if 0 <= frame + way < len(clip) and clip.images[frame + way] not in boxes:
                        yield from self._leading_to(box, clip, frame, way)

    def _leading_to(self, box: Box, clip: Clip, frame: int, way: int) -> Iterator[tuple[float, int]]:
        """A track may stand still in the scene or in the image, or go on as between its nearest two boxes."""
        near = range(max(frame - REACH, 0), min(frame + REACH + 1, len(clip)))
        poses, seen = clip.poses(near), dict[int, list[tuple[float, Box]]]()
        for other in range(frame + way, near.stop if way > 0 else near.start - 1, way):
            boxes = self._review.comparer.follower.boxes(clip.images[other])
            in_scene = carried(boxes.bounds, inverted(poses[[other - near.start]]))
            for each, bounds in zip(boxes, carried(in_scene, poses[[frame - near.start]]), strict=True):
                apart, earlier = clip.times[other] - clip.times[frame], seen.setdefault(each.track, [])
                if each.track == NO_TRACK or len(earlier) > 1:
                    continue
                places = [bounds, each.bounds]
                for time, nearer in earlier:
                    places = [nearer.bounds + (nearer.bounds - bounds) * time / (apart - time) * (1, 1, 0, 0)]
                earlier.append((apart, each._replace(bounds=bounds)))
                overlap = float(iou(to_corners(places), box.corners).max())
                if overlap >= (NEAR_IOU if each.class_id == box.class_id else SAME_OBJECT_IOU):
                    yield overlap, each.track
