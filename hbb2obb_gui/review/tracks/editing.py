"""The boxes that the keys for editing along a track would write. `Review.place_along` writes them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from hbb2obb_gui.core.boxes import NO_TRACK, Box, Boxes, Form
from hbb2obb_gui.core.clips import Clip, FramePlace
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import (
    SAME_OBJECT_IOU,
    Floats,
    area,
    clip,
    iou,
    to_centres,
    to_corners,
)
from hbb2obb_gui.core.messages import Option, advice
from hbb2obb_gui.core.progress import SILENT, Progress
from hbb2obb_gui.dataset.images import Image, read_image
from hbb2obb_gui.findings.finding import Finding, box_ids, finding_rows
from hbb2obb_gui.findings.kinds import UNCHECKED, Accept, Kind
from hbb2obb_gui.findings.tracks.paths import filled_in, moved_to
from hbb2obb_gui.review.tracks.ids import IdGiver
from hbb2obb_gui.review.tracks.pixels import follow
from hbb2obb_gui.review.tracks.series import Placed as Placed
from hbb2obb_gui.review.tracks.series import additions, takes_boxes

if TYPE_CHECKING:
    from hbb2obb_gui.review.review import Review

MOST_BETWEEN, MOST_FOLLOWED = 500, 100  # In frames.
_ARRIVES_IOU = 0.15  # With the other keyframe. Under this, the pixels have led elsewhere.
_WOBBLE = 0.15  # Pixels that leave the straight path by this much IoU count for half.
_ON_PATH_IOU, _IN_PLACE_IOU = 0.15, 0.95
_LEAST_INSIDE = 0.8  # Of the share of the first box that lies inside the image.


def as_added(
    review: "Review", targets: Sequence[Finding], class_id: int | None = None, without: Collection[str] = ()
) -> list[Placed]:
    """What accepting would add in frames. A filled gap has no `source`."""
    return [each for boxes in additions(review, review.as_seen, targets, class_id, without) for each in boxes]


def whole_track(review: "Review", box: Finding) -> list[Finding]:
    """The object's hand-drawn boxes in all frames, in their order."""
    number = located(review, box)[0]
    track = review.comparer.follower.track_of(box.image, number) or [(box.image, number)]
    return [target_at(review, *each) for each in track]


def between(review: "Review", first: Finding, last: Finding, progress: Progress = SILENT) -> list[Placed]:
    """The object's boxes in the frames between two of them. One that it has there already `moves`.

    It decodes those frames. A frame that is locked or left out is passed over.
    """
    (video, start), (other, end) = _place(review, first.image), _place(review, last.image)
    if other is not video or start == end:
        where = "one frame" if start == end and other is video else "different sequences"
        raise InputError(
            f"Those boxes are in {where}. Take one object's boxes in two frames of one sequence."
        )
    if start > end:
        return between(review, last, first, progress)
    if end - start - 1 > MOST_BETWEEN:
        raise InputError(f"More than {MOST_BETWEEN} frames lie between those boxes. Draw one nearer.")
    (a_at, a), (b_at, b) = located(review, first), located(review, last)
    if a.class_id != b.class_id:
        names = " and ".join(review.class_name(each.class_id) for each in (a, b))
        raise InputError(f"Those boxes have the classes {names}. Give them one class first.")
    if are_two_objects(review, first.image, a, last.image, b):
        raise InputError(f"Those boxes are of two objects, with the track ids {a.track} and {b.track}.")
    straight = {start: a, **filled_in(video, start, a, end, b), end: b}
    path = {
        video.images[frame]: box
        for frame, box in _by_pixels(review, video, straight, progress).items()
        if takes_boxes(document := review.documents.get(video.images[frame]))
        # In MOT, the object may have a row there that is marked to be ignored.
        and not ({a.track, b.track} - {NO_TRACK}).intersection(
            document.labels.regions(document.size).track_ids
        )
    }
    own, placed = _own_boxes(review, path, [(first.image, a_at), (last.image, b_at)]), []
    for image, box in path.items():
        source = target_at(review, image, own[image]) if image in own else None
        if not (
            source and source.subject and Boxes.of([source.subject]).iou(Boxes.of([box]))[0] > _IN_PLACE_IOU
        ):
            placed.append(Placed(image, box, source))
    return placed


def followed(review: "Review", box: Finding, progress: Progress = SILENT) -> list[Placed]:
    """The box in the next frames, until it is lost, leaves the image or meets its object's own box."""
    (video, start), (number, first) = _place(review, box.image), located(review, box)
    frames, size = (
        range(start, min(start + MOST_FOLLOWED + 1, len(video))),
        review.documents.get(box.image).size,
    )
    read, path = reader(review, progress, len(frames)), dict[str, Box]()
    for frame, seen in zip(frames[1:], follow(read, video, frames, first.bounds), strict=False):
        inside = _share_inside(seen.bounds, size) / max(_share_inside(first.bounds, size), 1e-9)
        if not seen.is_sure or inside < _LEAST_INSIDE:
            break
        path[video.images[frame]] = moved_to(first._replace(outline=first.border), seen.bounds)
    own, placed = _own_boxes(review, path, [(box.image, number)]), []
    for image, each in path.items():
        if image in own:
            break
        if takes_boxes(review.documents.get(image)):
            placed.append(Placed(image, each))
    return placed


def with_one_id(review: "Review", keyframes: Sequence[Finding], placed: Sequence[Placed]) -> list[Placed]:
    """New boxes take the id of the keyframes' track. So does a keyframe whose id no other box has."""
    if not (labels := review.documents.get(keyframes[0].image).labels).holds_tracks:
        return list(placed)
    in_order = sorted(keyframes, key=lambda each: _place(review, each.image).frame)
    keys = [Placed(each.image, located(review, each)[1], each) for each in in_order]
    lone = {each.image: each.box for each in keys if each.source and _is_lone(review, each.source)}
    new = {each.image: each.box for each in placed if not each.moves}
    ids = [each.box.track for each in keys if each.image not in lone] or [
        IdGiver(review).continued(lone | new)
    ]
    known = [each for each in (*ids, *(box.track for box in lone.values())) if each != NO_TRACK]
    track = known[0] if known else labels.unused_track()
    joining = [each for each in keys if each.image in lone and each.box.track != track]
    return [
        # A box that only moves keeps its id.
        each._replace(
            box=each.box._replace(track=NO_TRACK if each.moves and each.image not in lone else track)
        )
        for each in (*placed, *joining)
    ]


def swapped_back(review: "Review", targets: Sequence[Finding]) -> tuple[list[Finding], list[Placed]]:
    """The targets that one step can accept, and each later box that takes its id back with those.

    Mending a swap changes what a later one of the same id means, so that one has to be asked anew.
    """
    follower, placed = review.comparer.follower, list[Placed]()
    swaps = [
        each for each in targets if Kind.of(each.row["kind"]).accept is Accept.RETRACK and not each.is_box
    ]
    if swaps:  # Another program may have changed a later frame, which would leave half of it swapped.
        follower.forget()
    mended, put_off = set[tuple[Clip, int]](), set[Finding]()
    for swap in sorted(swaps, key=lambda each: _place(review, each.image).frame):
        compared, video = review.as_seen(swap.image), _place(review, swap.image).clip
        if (at := swap.index_in(compared)) is None:
            continue
        ids = compared.subjects.at(at).track, compared.comparison.suggestions.at(at).track
        if not mended.isdisjoint(keys := [(video, each) for each in ids]):
            put_off.add(swap)
            continue
        mended.update(keys)
        for image in follower.swapped_frames(swap.image, frozenset(ids))[1:]:
            for number, box in enumerate(follower.boxes(image)):
                if box.track in ids:
                    other = box._replace(track=sum(ids) - box.track)
                    placed.append(Placed(image, other, target_at(review, image, number)))
    return [each for each in targets if each not in put_off], placed


def _is_lone(review: "Review", box: Finding) -> bool:
    """Whether no other box has its id."""
    number, own = located(review, box)
    return own.track == NO_TRACK or len(review.comparer.follower.track_of(box.image, number)) == 1


def are_two_objects(review: "Review", a_image: str, a: Box, b_image: str, b: Box) -> bool:
    """By their ids: some frame from the one to the other has both."""
    if a.track == b.track or NO_TRACK in (a.track, b.track):
        return False
    (video, start), end = _place(review, a_image), _place(review, b_image).frame
    frames = map(review.comparer.follower.boxes, video.images[min(start, end) : max(start, end) + 1])
    return any(a.track in each.track_ids and b.track in each.track_ids for each in frames)


def _by_pixels(review: "Review", video: Clip, path: Mapping[int, Box], progress: Progress) -> dict[int, Box]:
    """The path between its ends, bent to where the object is seen when it is followed from each."""
    frames, straight = range(min(path), max(path) + 1), np.array([each.bounds for each in path.values()])
    if len(frames) < 3:
        return {}
    read, size = (
        reader(review, progress, 2 * len(frames)),
        review.documents.get(video.images[frames[0]]).size,
    )
    share = np.linspace(0, 1, len(frames))[:, None]
    total, weights = 1e-6 * straight, np.full_like(share, 1e-6)
    for way in (1, -1):
        first, last = straight[::way][[0, -1]]
        steps = list(follow(read, video, frames[::way], first))
        seen = to_centres(clip(to_corners([first, *(each.bounds for each in steps)]), size))
        arrival = float(iou(to_corners(seen[-1]), to_corners(last)))
        if len(seen) == len(frames) and arrival >= _ARRIVES_IOU and any(each.is_sure for each in steps):
            weight = arrival**2 * (1.01 - share)
            total += (weight * (seen + share * (last - seen[-1])))[::way]
            weights += weight[::way]
    off = 1 - iou(to_corners(total / weights), to_corners(straight)).mean()
    bent = straight + (total / weights - straight) * off**2 / (off**2 + _WOBBLE**2)
    if path[frames.start].form is Form.ORIENTED:  # Its bounds change as it turns, and its sides don't.
        bent[:, 2:] = straight[:, 2:]
    return {frame: moved_to(path[frame], bent[frame - frames.start]) for frame in frames[1:-1]}


def _own_boxes(review: "Review", path: Mapping[str, Box], keys: Sequence[tuple[str, int]]) -> dict[str, int]:
    """By frame of the path, the box that its object has there. Another object may cross the path."""
    follower, by_id, by_place = review.comparer.follower, dict[str, int](), dict[str, int]()
    key_ids = list({follower.boxes(image).at(at).track for image, at in keys} - {NO_TRACK})
    # Where the keyframes' ids are those of tracks, a box with another id is another object's.
    goes_by_id = any(
        follower.boxes(image).tracks is not None and len(follower.track_of(image, at)) > 1
        for image, at in keys
    )
    near = list(keys)
    for image, box in path.items():
        boxes = follower.boxes(image)
        overlap = iou(boxes.corners, box.corners)
        is_near = overlap >= np.where(boxes.classes == box.class_id, _ON_PATH_IOU, SAME_OBJECT_IOU)
        if key_ids and goes_by_id:
            is_near &= boxes.track_ids == NO_TRACK
        near += [(image, at) for at in np.argsort(-overlap).tolist() if is_near[at]]
        if (has_id := np.isin(boxes.track_ids, key_ids)).any():
            by_id[image] = int(has_id.argmax())
    judged = set[tuple[str, int]]()
    for image, at in (each for each in near if each not in judged):
        track = dict(follower.track_of(image, at))
        judged.update(track.items())
        # The object's track has no other box in a keyframe, and joins the two or keeps to the path.
        in_keys = [track[each] == key for each, key in keys if each in track]
        track = {each: number for each, number in track.items() if each in path}
        overlaps = [iou(follower.boxes(each).corners[track[each]], path[each].corners) for each in track]
        if track and all(in_keys) and (len(in_keys) == len(keys) or np.median(overlaps) >= _ON_PATH_IOU):
            by_place = track | by_place
    return by_place | by_id


def reader(review: "Review", progress: Progress, total: int) -> Callable[[str], Image]:
    counts = iter(range(total))

    def read(image: str) -> Image:
        progress("Following", next(counts), total)
        return read_image(review.dataset.image_path(image))

    return read


def _share_inside(bounds: Floats, size: tuple[int, int]) -> float:
    return float(area(clip(to_corners(bounds), size)) / max(bounds[2:].prod(), 1e-9))


def _place(review: "Review", image: str) -> FramePlace:
    if not (place := review.comparer.sequences.place(image)):
        cure = "If the images are frames of a video, say so with {}."
        raise InputError(advice(f"{image} is no frame of a sequence.", cure, Option("frames", "yes")))
    return place


def located(review: "Review", box: Finding) -> tuple[int, Box]:
    compared = review.as_seen(box.image)
    if (number := box.box_in(compared)) is None:
        raise InputError(f"That is no hand-drawn box of {box.image}, or it has been changed since.")
    return number, compared.comparison.boxes.at(number)


def target_at(review: "Review", image: str, number: int) -> Finding:
    """As `Finding.of_box`, without the cost of comparing its image."""
    boxes = review.comparer.follower.boxes(image)
    rows = finding_rows(UNCHECKED, boxes, boxes.with_classes(np.full(len(boxes), -1)))
    rows["is_box"], rows["id"] = True, box_ids(rows, np.zeros(len(rows), np.intp))
    return Finding(image, rows[number], boxes.at(number))
