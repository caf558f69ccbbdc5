"""Open a strip on the selected box: its whole track, or the boxes that would continue it."""

from hbb2obb_gui.core.clips import Clip
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Option, advice
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.findings.finding import Finding
from hbb2obb_gui.review.cursor.cursor import Cursor
from hbb2obb_gui.review.cursor.strip import Purpose, Shot, Strip
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.review.tracks import editing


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


def toggle_track(cursor: Cursor) -> None:
    if cursor.strip and cursor.strip.purpose is Purpose.TRACK:
        cursor.show_strip(None)
    elif box := box_in_hand(cursor):
        track = editing.whole_track(cursor.review, box)
        if len(track) > 1:
            cursor.show_strip(Strip.of(Purpose.TRACK, track, box))
        else:
            cursor.say("No other frame has a box of this object")


def between(review: Review, box: Finding, progress: Progress) -> Strip | str:
    """A preview, or why there is none. Like `followed`, it decodes frames, and any thread may call it."""
    if not (other := editing.other_keyframe(review, box)):
        return "Draw or fix this object's box in another frame first"
    placed = editing.between(review, box, other, progress)
    return _preview(review, [box, other], placed, "Between your boxes") or "No frame between needs a box"


def followed(review: Review, box: Finding, progress: Progress) -> Strip | str:
    placed = editing.followed(review, box, progress)
    return _preview(review, [box], placed, "Followed") or "In the next frame, it is lost or has a box already"


def _preview(review: Review, keys: list[Finding], placed: list[editing.Placed], title: str) -> Strip | None:
    shots = [*map(Shot.of, keys), *(Shot(image, box, None, source) for image, box, source in placed)]
    shots.sort(key=lambda each: review.index.numbers[each.image])
    return Strip(Purpose.PREVIEW, tuple(shots), keys[0], keys[0].image, title) if placed else None
