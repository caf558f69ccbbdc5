"""Keep the fits of one object steady from frame to frame. Each frame's mask alone is a little different."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, compress

import numpy as np

from hbb2obb_gui.core.boxes import Boxes, Frame, Outline
from hbb2obb_gui.core.clips import Clip, Sequences
from hbb2obb_gui.core.geometry import Floats, polygon_iou, ranges
from hbb2obb_gui.findings.fits import OrientedFit
from hbb2obb_gui.findings.tracks.blocks import BLOCK_FRAMES, Block
from hbb2obb_gui.findings.tracks.linking import link
from hbb2obb_gui.findings.tracks.paths import aligned, smooth_path
from hbb2obb_gui.findings.tracks.sightings import Sightings

_VOTERS = 4  # On each side, the frames whose fits choose among a frame's candidates.
_ALIKE_IOU = 0.6  # Fits that overlap less, about one centre, aren't smoothed into each other.
_SAME_IOU = 0.9

Row = tuple[str, int]  # An image, and a place among its fits.


def steadied(
    sequences: Sequences, fits: Mapping[str, Sequence[OrientedFit]]
) -> dict[Row, tuple[Outline, ...]]:
    """New candidates for the fits along tracks: the steady one, and then those that differ from it."""
    found = {}
    for block in (Block(clip, at) for clip in sequences.clips for at in range(0, len(clip), BLOCK_FRAMES)):
        for track in _tracks(block, fits):
            frames, candidates = list(track), [fits[image][row].candidates for image, row in track.values()]
            for frame, own, steady in zip(
                frames, candidates, _steady(block.clip, frames, candidates), strict=True
            ):
                if frame in block.frames:
                    points = np.array([each.points for each in own])
                    differs = polygon_iou(points, np.broadcast_to(steady.points, points.shape)) < _SAME_IOU
                    found[track[frame]] = steady, *compress(own, differs)
    return found


def _tracks(block: Block, fits: Mapping[str, Sequence[OrientedFit]]) -> Iterator[dict[int, Row]]:
    """By frame, the fits of each object whose upright boxes are linked in three frames or more."""
    images = block.images(block.window)
    counts = np.array([len(fits.get(image, ())) for image in images])
    if not counts.any():
        return
    frame, row = ranges(np.zeros_like(counts), counts)
    uprights = Boxes.of([each.upright for image in images for each in fits.get(image, ())])
    chains = link(Sightings(block.stretch(), uprights, block.stretch().steps[frame])).chains
    for chain in np.split(chains.order, np.flatnonzero(np.diff(chains.track[chains.order])) + 1):
        pairs = zip(frame[chain].tolist(), row[chain].tolist(), strict=True)
        track = {block.window[at]: (images[at], of) for at, of in pairs if fits[images[at]][of].candidates}
        if len(track) >= 3:
            yield track


def _steady(clip: Clip, frames: list[int], candidates: list[tuple[Outline, ...]]) -> Iterator[Outline]:
    """Each frame takes the candidate that is most like its neighbours' best. Those are then smoothed."""
    turns = np.angle(clip.poses(range(frames[0], frames[-1] + 1))[np.subtract(frames, frames[0]), 0])
    shapes = [
        np.array([_shape(each.frame, turn) for each in own])
        for own, turn in zip(candidates, turns, strict=True)
    ]
    chosen = []
    for at, own in enumerate(shapes):
        voters = np.array([each[0] for each in shapes[max(at - _VOTERS, 0) : at + _VOTERS + 1]])
        overlaps = polygon_iou(own, voters, np.divmod(np.arange(len(own) * len(voters)), len(voters)))
        chosen.append(int(overlaps.reshape(len(own), -1).sum(axis=1).argmax()))
    best = np.array([own[at] for own, at in zip(shapes, chosen, strict=True)])
    for run in np.split(
        np.arange(len(best)), np.flatnonzero(polygon_iou(best[:-1], best[1:]) < _ALIKE_IOU) + 1
    ):
        outlines = [candidates[at][chosen[at]] for at in run]
        rows = np.array(list(accumulate((each.frame for each in outlines), lambda a, b: aligned(b, a))))
        if len(run) >= 3:  # The centre stays, as somebody has drawn that.
            rows[:, 2:] = smooth_path(clip, [frames[at] for at in run], rows)[:, 2:]
        yield from (Frame._make(row).outline for row in rows.tolist())


def _shape(frame: Frame, camera_turn: float) -> Floats:
    """Its corners, apart from its place, its size and the camera's turn."""
    scale = max(frame.width, frame.height, 1e-9) / 100
    return np.array(
        Frame(0, 0, frame.width / scale, frame.height / scale, frame.angle - camera_turn).outline.points
    )
