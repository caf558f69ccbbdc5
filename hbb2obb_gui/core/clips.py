"""Images that are the frames of a video or of a fixed camera."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hbb2obb_gui.core.geometry import Floats, Indices

# Rows of (a, b), each a similarity transform: it takes the point z = x + iy, in pixels, to az + b.
Motions = NDArray[np.complex128]
STILL = np.array([1, 0], np.complex128)
_LONG_BREAK = 100  # In usual steps, as between two videos of one camera.


@dataclass(frozen=True, eq=False)
class Clip:
    """One sequence: two or more frames of one size, in the order of time."""

    images: Sequence[str]
    times: Floats  # They rise by 1 at the clip's usual step, and by more where frames are left out.
    motions: Motions  # The scene's, from the frame before to each frame. STILL where none is known.

    def __len__(self) -> int:
        return len(self.images)

    @cached_property
    def videos(self) -> Indices:
        """For each frame, the number of long breaks before it. No object is followed across one."""
        return np.cumsum(np.diff(self.times, prepend=self.times[0]) > _LONG_BREAK)

    def poses(self, frames: range) -> Motions:
        """The scene's motion from the first of these frames to each of them."""
        steps = np.vstack([STILL, self.motions[frames.start + 1 : frames.stop]])
        factor = np.cumprod(steps[:, 0])
        return np.column_stack([factor, factor * np.cumsum(steps[:, 1] / factor)])


class FramePlace(NamedTuple):
    clip: Clip
    frame: int  # Its position in `clip.images`.


@dataclass(frozen=True, eq=False)
class Sequences:
    """A dataset's clips. An image that is in none is a still."""

    clips: Sequence[Clip] = ()

    def place(self, image: str) -> FramePlace | None:
        return self._places.get(image)

    def __reduce__(self) -> tuple[type["Sequences"], tuple[Sequence[Clip]]]:
        return Sequences, (self.clips,)

    @cached_property
    def _places(self) -> dict[str, FramePlace]:
        return {image: FramePlace(clip, at) for clip in self.clips for at, image in enumerate(clip.images)}


def inverted(motions: Motions) -> Motions:
    return np.column_stack([1 / motions[:, 0], -motions[:, 1] / motions[:, 0]])


def carried(bounds: Floats, motions: Motions) -> Floats:
    """Each row of bounds, moved and scaled by its own motion. It stays upright."""
    centres = (bounds[:, 0] + 1j * bounds[:, 1]) * motions[:, 0] + motions[:, 1]
    return np.column_stack([centres.real, centres.imag, bounds[:, 2:] * np.abs(motions[:, :1])])
