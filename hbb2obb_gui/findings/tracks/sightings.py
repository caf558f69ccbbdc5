"""The boxes of a stretch of frames in one table, and the chains in which they are linked."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.clips import STILL, Clip, Motions, carried, inverted
from hbb2obb_gui.core.geometry import Floats, Indices, Mask, to_centres, to_corners

NONE = -1
LONGEST_GAP = 40  # In frames.
_FARTHEST = 1e6  # In pixels. An absurd box must not overflow the sums.


class Stretch(NamedTuple):
    """Frames of a clip, as the steps of a linking. A long break takes more steps than any link can."""

    times: Floats  # This and the next are by step.
    poses: Motions
    steps: Indices  # By frame, counted from the first. One that is passed over has the step before it.

    @classmethod
    def of(cls, clip: Clip, frames: range, passed_over: Mask | None = None) -> "Stretch":
        own = slice(frames.start, frames.stop)
        is_kept = np.ones(len(frames), bool) if passed_over is None else ~passed_over
        steps = np.cumsum(is_kept) - 1 + (LONGEST_GAP + 1) * (clip.videos[own] - clip.videos[frames.start])
        frame = np.flatnonzero(is_kept)[steps[is_kept].searchsorted(np.arange(steps[is_kept][-1] + 1))]
        return cls(clip.times[own][frame], clip.poses(frames)[frame], steps)


class Sightings:
    """Boxes in the order of their frames, which are steps. `corners` leave out the camera's motion.

    That doesn't apply to the boxes that `ride_along`: those of an object that the camera follows.
    """

    def __init__(
        self, stretch: Stretch, boxes: Boxes, frame: Indices, ride_along: Mask | None = None
    ) -> None:
        self.stretch, self.boxes, self.frame = stretch, boxes, frame
        self._ride_along = np.zeros(len(frame), bool) if ride_along is None else ride_along
        self.time = stretch.times[frame]
        bounds = np.nan_to_num(boxes.bounds).clip(-_FARTHEST, _FARTHEST)
        motions = np.where(self._ride_along[:, None], STILL, inverted(stretch.poses)[frame])
        self.corners = to_corners(carried(bounds, motions))
        self.sides = np.maximum(self.corners[:, 2:] - self.corners[:, :2], 1)
        self.size = np.sqrt(self.sides[:, 0] * self.sides[:, 1])

    def __len__(self) -> int:
        return len(self.frame)

    def on_path(self, first: Indices, second: Indices, time: Floats) -> Floats:
        """Where an object is at that time if it goes through these two boxes at an even speed."""
        span = self.time[second] - self.time[first]
        share = (time - self.time[first]) / np.where(span == 0, np.inf, span)
        # In perspective, an object covers more pixels while it is near, which is while it is tall.
        nearness = (self.sides[first, 1] / self.sides[second, 1]).clip(0.5, 2)
        share = share * nearness / np.maximum(1 - share + share * nearness, 0.4)
        start = self.corners.take(first, axis=0)
        return np.asarray(start + share[:, None] * (self.corners.take(second, axis=0) - start))

    def in_frame(self, box: Indices, corners: Floats, frame: Indices) -> Floats:
        """From a place on each box's path to its bounds in that frame."""
        return carried(
            to_centres(corners), np.where(self._ride_along[box, None], STILL, self.stretch.poses[frame])
        )

    def distance(self, box: Indices, corners: Floats) -> Floats:
        """How far each box is from those corners, in its own sizes."""
        return np.asarray(length(self.corners.take(box, axis=0) - corners) / self.size[box])


def length(offsets: Floats) -> Floats:
    """Of offsets between corners. For a box that keeps its size, it is how far the box has moved."""
    return np.asarray(np.sqrt(np.einsum("...i,...i->...", offsets, offsets) / 2))


class Chains:
    """Each sighting's neighbours on its track. A last entry answers for NONE, so look-ups can be nested."""

    def __init__(self, count: int, first: Indices, second: Indices) -> None:
        self.before, self.after = np.full((2, count + 1), NONE, np.intp)
        self.after[first], self.before[second] = second, first

    @classmethod
    def of_tracks(cls, track: Indices) -> "Chains":
        """From each sighting's track. One whose track is negative is linked with none."""
        order = np.argsort(track, kind="stable")
        linked = (np.diff(track[order]) == 0) & (track[order[1:]] >= 0)
        return cls(len(track), order[:-1][linked], order[1:][linked])

    @property
    def links(self) -> tuple[Indices, Indices]:
        first = np.flatnonzero(self.after != NONE)
        return first, self.after[first]

    @property
    def starts(self) -> Indices:
        return np.flatnonzero(self.before[:-1] == NONE)

    @property
    def ends(self) -> Indices:
        return np.flatnonzero(self.after[:-1] == NONE)

    def with_links(self, first: Indices, second: Indices) -> "Chains":
        ours, theirs = self.links
        return Chains(len(self.after) - 1, np.append(ours, first), np.append(theirs, second))

    def without(self, left_out: Mask) -> "Chains":
        """The neighbours of a sighting that is left out are linked with each other."""
        return Chains.of_tracks(np.where(left_out, NONE, self.track))

    @cached_property
    def track(self) -> Indices:
        """Per sighting, the first one of its chain."""
        first = np.where(self.before[:-1] == NONE, np.arange(len(self.before) - 1), self.before[:-1])
        while not np.array_equal(further := first[first], first):  # Each round doubles the reach.
            first = further
        return first

    @cached_property
    def order(self) -> Indices:
        """The sightings by track, and then by frame."""
        return np.argsort(self.track, kind="stable")

    @cached_property
    def lengths(self) -> Indices:
        """Per sighting, how many its chain has."""
        return np.bincount(self.track)[self.track]


def walked(neighbour: Indices, box: Indices, steps: int) -> Indices:
    """So many steps along `Chains.before` or `Chains.after`, or as far as the chain goes."""
    for _ in range(steps):
        box = np.where(neighbour[box] == NONE, box, neighbour[box])
    return box
