"""Make clips of the images that follow each other by name and are linked by their pictures."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import numpy as np

from hbb2obb_gui.core.clips import Clip, Motions, Sequences
from hbb2obb_gui.core.geometry import Floats, Indices
from hbb2obb_gui.dataset.frames import Frames
from hbb2obb_gui.dataset.frames.links import Likeness, Links
from hbb2obb_gui.dataset.frames.names import Run, runs_in, steps_of
from hbb2obb_gui.dataset.frames.probing import Probes, spans_of

_SHORTEST = 3
_SHORTEST_AMONG_STILLS = 6  # Photographers often take a few shots of one subject.
_MOST_ODD = 2  # Frames in a row that a moving camera's clip can lose.
_COPIES_TRIED = 8
_BREAK = 1_000  # The time between two videos of one camera, in frames.
_UNMOVED = Likeness.SAME, Likeness.FIXED


def find_sequences(images: Sequence[str], links: Links, frames: Frames = Frames.AUTO) -> Sequences:
    if frames is Frames.NO:
        return Sequences()
    are_frames = frames is Frames.YES
    runs = [_without_copies(run, links) for run in runs_in(images)]
    if are_frames:
        runs = [video for run in runs if run.images for video in _videos(run)]
    runs = [run for run in runs if len(run.images) >= (2 if are_frames else _SHORTEST)]
    if not runs:
        return Sequences()
    probes = Probes([run.images for run in runs], links, are_frames)
    linked, clips = probes.linked, []
    for run, places in zip(runs, probes.runs, strict=True):
        if not linked[places.start : places.stop].any():
            continue
        steps = steps_of(run.names)
        for members in _bridged(
            probes, spans_of(linked[places.start : places.stop]) + places.start, places, links
        ):
            likeness, motions = probes.likeness[members[:-1]], probes.motions[members[:-1]].view(complex)
            if len(members) > 1 and (are_frames or _is_clip(likeness, motions, len(members) == len(places))):
                own = members - places.start
                times = _times(steps[own[0] : own[-1]])[own - own[0]]
                clips.append(Clip([run.images[at] for at in own], times, np.vstack([[1, 0], motions])))
    return Sequences(clips)


def _without_copies(run: Run, links: Links) -> Run:
    """Of a frame's augmented copies, the first stands for it, unless some are flipped, turned or cropped."""
    if len(set(run.names)) == len(run.names):
        return run
    frames = [list(copies) for _, copies in groupby(range(len(run.names)), run.names.__getitem__)]
    copied = [copies for copies in frames if len(copies) > 1]
    tried = [pair for copies in copied[:: len(copied) // _COPIES_TRIED + 1] for pair in pairwise(copies[:3])]
    found = (links.between([(run.images[a], run.images[b])], only_fixed=True)[0] for a, b in tried)
    are_aligned = len(frames) >= _SHORTEST and all(link.likeness in _UNMOVED for link in found)
    kept = [copies[0] for copies in frames if are_aligned or len(copies) == 1]
    return Run([run.images[at] for at in kept], [run.names[at] for at in kept])


def _videos(run: Run) -> list[Run]:
    starts = [0, *(np.flatnonzero(np.isinf(steps_of(run.names))) + 1).tolist(), len(run.names)]
    return [Run(run.images[start:stop], run.names[start:stop]) for start, stop in pairwise(starts)]


def _bridged(probes: Probes, spans: Indices, run: range, links: Links) -> Iterator[Indices]:
    """The linked stretches, joined across black, flashed or broken frames, which are left out.

    A joint's link is written into `probes`, at the frame before it.
    """
    stretches = [np.arange(start, stop + 1) for start, stop in spans.tolist()]
    if stretches[0][0] == run[0] + 2:
        stretches.insert(0, np.array([run[0]]))
    if stretches[-1][-1] == run[-1] - 2:
        stretches.append(np.array([run[-1]]))
    joints = [(int(before[-1]), int(after[0])) for before, after in pairwise(stretches)]
    bridges = links.between((probes.images[a], probes.images[b]) for a, b in joints)
    chain = stretches[:1]
    for (last, first), bridge, after in zip(joints, bridges, stretches[1:], strict=True):
        if bridge.likeness in _UNMOVED or (
            bridge.likeness >= Likeness.SAME and first - last <= _MOST_ODD + 1
        ):
            probes.likeness[last], probes.motions[last] = bridge
            chain.append(after)
        else:
            yield np.concatenate(chain)
            chain = [after]
    yield np.concatenate(chain)


def _is_clip(likeness: Indices, motions: Motions, is_whole_run: bool) -> bool:
    is_fixed = np.isin(likeness, _UNMOVED).all()
    if len(likeness) + 1 < (_SHORTEST if is_fixed or is_whole_run else _SHORTEST_AMONG_STILLS):
        return False
    # Crops of one photograph leap to and fro. A camera keeps to its course.
    shifts = motions[:, 1]
    are_crops = (likeness == Likeness.CROPPED).mean() > 0.4 and np.vdot(shifts[1:], shifts[:-1]).real < 0
    return bool((likeness > Likeness.SAME).any() and not are_crops)


def _times(steps: Floats) -> Floats:
    """A step of the frame numbers that is small but not rare counts as 1."""
    known = steps[np.isfinite(steps)]
    usual = np.quantile(known, 0.15, method="lower") if len(known) else 1
    return np.cumsum([0, *(steps / usual).round().clip(1, _BREAK)])
