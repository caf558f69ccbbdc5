"""What has to be read from the files before a strip is shown. Any thread may do it."""

from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Floats
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.images import read_image
from hbb2obb_gui.findings.crops import Window, cut
from hbb2obb_gui.findings.kinds import Accept, Kind
from hbb2obb_gui.review.cursor.strip import Purpose, Shot, Strip
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.review.tracks.editing import as_added, whole_track
from hbb2obb_gui.review.tracks.places import still_place

FEWEST_COMPARED = 6  # Among no more frames than this, none stands out.
PIXELS_COMPARED = 20_000_000  # Decoding more would keep the annotator waiting.
_THUMBNAIL = 8


def examined(review: Review, strip: Strip, progress: Progress) -> Strip:
    """With the gaps that accepting would fill, its oddness, and the frames that Enter acts on."""
    accepted = frozenset(shot.image for shot in strip.kept if not strip.is_keyframe(shot))
    if strip.purpose is Purpose.SERIES and Kind.named(strip.home.kind).accept is Accept.ADD:
        placed = as_added(review, strip.targets, without=strip.out)
        accepted = frozenset(each.image for each in placed)
        is_whole = all(each.image not in strip.out for each in strip.shots if each.target)
        strip = replace(strip, stays=is_whole and still_place(review, strip.targets) is not None)
        if strip.oddness is None or not accepted <= strip.places.keys():
            shots = {each.image: each for each in strip.shots}
            for image, box, _ in placed:
                shots[image] = shots[image]._replace(box=box) if image in shots else Shot(image, box)
            in_order = sorted(shots, key=review.index.numbers.__getitem__)
            strip = replace(strip, shots=tuple(map(shots.__getitem__, in_order)), oddness=None)
    elif strip.purpose is Purpose.SERIES and strip.oddness is None:
        with suppress(InputError):  # Its box has been changed meanwhile.
            strip = replace(strip, boxes_in_track=len(whole_track(review, strip.home)))
    oddness = _oddness(review, strip, progress) if strip.oddness is None else strip.oddness
    return replace(strip, oddness=oddness, accepted=accepted)


def _oddness(review: Review, strip: Strip, progress: Progress) -> Floats:
    """By size, path and confidence; and by pixels, for as many frames as can be decoded in a moment."""
    boxes = Boxes.of([shot.box for shot in strip.shots])
    if len(boxes) <= FEWEST_COMPARED:
        return np.zeros(len(boxes))
    sides = np.maximum(boxes.sides, 1)
    swerves = np.pad(np.diff(boxes.centres, 2, axis=0), ((1, 1), (0, 0))) / sides
    doubts = [1 - (shot.target.confidence or 0) if shot.target else 1 for shot in strip.shots]
    oddness = _distances(np.log(sides)) + _distances(swerves) + _distances(np.array(doubts)[:, None])
    width, height = review.documents.get(strip.home.image).size
    count = PIXELS_COMPARED // max(width * height, 1)
    if count <= FEWEST_COMPARED:
        return oddness
    thumbnails = {}
    for place in replace(strip, oddness=oddness).sample(count):
        progress.check()
        (x, y), side = boxes.centres[place], max(round(sides[place].max()), 2)
        with suppress(InputError):
            pixels = read_image(review.dataset.image_path(strip.shots[place].image))
            window = Window(round(x - side / 2), round(y - side / 2), side)
            thumbnails[place] = cut(pixels, window, _THUMBNAIL).ravel().astype(float)
    if thumbnails:
        oddness[list(thumbnails)] += 4 * _distances(np.array(list(thumbnails.values())))
    return oddness


def _distances(rows: Floats) -> Floats:
    """From each row to the median one. The furthest is at 1."""
    distances = np.linalg.norm(rows - np.median(rows, axis=0), axis=1)
    return np.asarray(distances / max(distances.max(), 0.1))
