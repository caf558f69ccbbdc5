"""Follow a box from frame to frame by its pixels, with a template that slowly takes on its new looks."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hbb2obb_gui.core.clips import Clip, carried, inverted
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Floats
from hbb2obb_gui.dataset.images import Image

_SIDE = 24  # Of the template, whatever the box's shape.
_SEARCHED = 3  # The search covers so many times the box's width and height.
_OFFSETS = np.linspace(-1, 1, 2 * _SIDE + 1)  # Those that it tries, in widths or heights.
_FAR_COST = 0.3 * (_OFFSETS[:, None] ** 2 + _OFFSETS**2)  # Of two lookalikes, the expected one wins.
_GROWTHS = np.array([(0, 0), (1, 1), (-1, -1), (1, 0), (-1, 0), (2, 2), (-2, -2)])  # Of width and height.
_GROWTH_STEP, _GROWTH_COST = 1.05, 0.02
_LEARNING_RATE = 0.2
_FIRST_SHARE = 0.3  # The first looks keep this weight, or the template would drift onto the background.
# Correlations. The second notices a slow drift, which the template follows.
_LIKE_TEMPLATE, _LIKE_FIRST = 0.5, 0.45


class Seen(NamedTuple):
    bounds: Floats
    is_sure: bool  # It still looks like the object. If not, that may be hidden, or lost.


def follow(read: Callable[[str], Image], clip: Clip, frames: range, bounds: Floats) -> Iterator[Seen]:
    """From `bounds` in the first of these frames to each of the others, or until one can't be read."""
    import cv2

    try:
        first = recent = _looks(read(clip.images[frames[0]]), bounds, 1)
        if first.std(axis=(0, 1)).max() < 1:  # A blank box is like everything.
            return
        speed = np.zeros(4)
        for before, frame in pairwise(frames):
            pixels, time = read(clip.images[frame]), abs(clip.times[frame] - clip.times[before])
            motion = clip.motions[[frame]] if frame > before else inverted(clip.motions[[before]])
            unmoved = carried(bounds[None], motion)[0]
            template = _FIRST_SHARE * first + (1 - _FIRST_SHARE) * recent
            bounds, likeness = _search(pixels, unmoved + speed * time, template)
            speed[:2] = (speed + (bounds - unmoved) / time)[:2] / 2
            looks = _looks(pixels, bounds, 1)
            recent = recent + _LEARNING_RATE * (looks - recent)
            like_first = cv2.matchTemplate(looks, first, cv2.TM_CCOEFF_NORMED).item()
            yield Seen(bounds, likeness >= _LIKE_TEMPLATE and like_first >= _LIKE_FIRST)
    except InputError:
        return


def _search(pixels: Image, expected: Floats, template: NDArray[np.float32]) -> tuple[Floats, float]:
    """The best place, and its correlation with the template."""
    import cv2

    tried = []
    for growth in _GROWTHS:
        sides = expected[2:] * _GROWTH_STEP**growth
        around = _looks(pixels, np.append(expected[:2], sides), _SEARCHED)
        likeness = cv2.matchTemplate(around, template, cv2.TM_CCOEFF_NORMED)
        merit = likeness - _FAR_COST - _GROWTH_COST * np.abs(growth).max()
        y, x = np.unravel_index(merit.argmax(), merit.shape)
        bounds = np.append(expected[:2] + _OFFSETS[[x, y]] * sides, sides)
        tried.append((merit[y, x], bounds, float(likeness[y, x])))
    return max(tried, key=lambda each: each[0])[1:]


def _looks(pixels: Image, bounds: Floats, times: int) -> NDArray[np.float32]:
    """The colours and edges in so many times the box, as a square."""
    import cv2

    side = times * _SIDE
    step = np.maximum(bounds[2:], 1) / (2 * _SIDE)  # Sampled twice as finely and averaged, against aliasing.
    to_image = np.column_stack([np.diag(step), bounds[:2] - (side - 0.5) * step - 0.5])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    fine = cv2.warpAffine(
        pixels, to_image, (2 * side, 2 * side), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    colours = cv2.resize(fine, (side, side), interpolation=cv2.INTER_AREA).astype(np.float32)
    grey = cv2.cvtColor(colours, cv2.COLOR_BGR2GRAY)
    edges = cv2.magnitude(cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1))
    return np.asarray(cv2.merge([colours, edges / 2]), np.float32)
