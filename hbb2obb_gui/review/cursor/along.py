"""From a hand-drawn box to other frames: its neighbours, its track, or the boxes that would continue it."""

from itertools import pairwise

import numpy as np

from hbb2obb_gui.core.boxes import NO_TRACK
from hbb2obb_gui.core.clips import Clip
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import iou
from hbb2obb_gui.core.messages import Option, advice
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.findings.finding import Finding
from hbb2obb_gui.findings.kinds import Accept
from hbb2obb_gui.review.cursor.cursor import Cursor
from hbb2obb_gui.review.cursor.keyframes import keyframes
from hbb2obb_gui.review.cursor.strip import Purpose, Shot, Strip
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.review.tracks import editing
from hbb2obb_gui.review.tracks.series import NEAR_IOU


def clip_here(cursor: Cursor) -> Clip:
    if cursor.place:
        return cursor.place.clip
    if not cursor.review.index.is_complete:
        raise InputError("That needs the frames of a video, and the images are still being compared.")
    still = "That needs the frames of a video, and this image is taken for a still."
    raise InputError(advice(still, "If it is a frame, say so with {}.", Option("frames")))


def box_in_hand(cursor: Cursor) -> Finding | None:
    """The one hand-drawn box that a command along a clip starts from."""
    clip_here(cursor)
    held = cursor.view.in_hand
    if len(held) == 1 and held[0] >= 0 and cursor.is_visible:
        return Finding.of_box(cursor.compared, held[0])
    cursor.say("That starts from one hand-drawn box: draw one, click one, or press Tab")
    return None


def around(cursor: Cursor, reach: int) -> tuple[Shot, ...]:
    """The current finding's box, among those of its object in so many frames on each side."""
    view, place = cursor.view, cursor.place
    if not place or view.current is None or not view.target:
        return ()
    own = view.shapes.of([view.shape_of(view.current)]).at(0)
    is_off_path = cursor.compared.kind_of(view.current).accept is Accept.MOVE
    shots = {place.frame: Shot(cursor.image, own, view.target)}
    for way in (-1, 1):
        last = (view.counterpart() if is_off_path else None) or own
        for frame in range(
            place.frame + way, np.clip(place.frame + way * (reach + 1), -1, len(place.clip)), way
        ):
            boxes = cursor.review.comparer.follower.boxes(place.clip.images[frame])
            fit = iou(boxes.corners, last.corners) if own.track == NO_TRACK else boxes.track_ids == own.track
            if fit.max(initial=0) >= NEAR_IOU:
                last = boxes.at(int(fit.argmax()))
                shots[frame] = Shot(place.clip.images[frame], last)
    return tuple(shots[frame] for frame in sorted(shots)) if len(shots) > 1 else ()


def between(review: Review, box: Finding, progress: Progress) -> Strip | str:
    """A preview, or why there is none. Like the next two, it reads many files, in any thread."""
    if not (keys := keyframes(review, box, progress)):
        return "Draw or fix this object's box in another frame first"
    placed = [each for pair in pairwise(keys) for each in editing.between(review, *pair, progress)]
    return _preview(review, box, keys, placed, "Between your boxes") or "No frame between needs a box"


def followed(review: Review, box: Finding, progress: Progress) -> Strip | str:
    placed = editing.followed(review, box, progress)
    return (
        _preview(review, box, [box], placed, "Followed")
        or "In the next frame, it is lost or has a box already"
    )


def whole_track(review: Review, box: Finding, progress: Progress) -> Strip | str:
    track = editing.whole_track(review, box)
    return (
        Strip.of(Purpose.TRACK, track, box) if len(track) > 1 else "No other frame has a box of this object"
    )


def _preview(
    review: Review, home: Finding, keys: list[Finding], placed: list[editing.Placed], title: str
) -> Strip | None:
    shots = [*map(Shot.of, keys), *(Shot(image, box, None, source) for image, box, source in placed)]
    shots.sort(key=lambda each: review.index.numbers[each.image])
    return Strip(Purpose.PREVIEW, tuple(shots), home, home.image, title) if placed else None
