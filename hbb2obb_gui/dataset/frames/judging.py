"""Make clips of the images that follow each other by name and are linked by their pictures."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, product

import numpy as np

from hbb2obb_gui.core.clips import STILL, Clip, Motions, Sequences
from hbb2obb_gui.core.geometry import Floats, Indices
from hbb2obb_gui.dataset.frames import Frames
from hbb2obb_gui.dataset.frames.links import NO_MOTION, UNMOVED, Likeness, Link, Links
from hbb2obb_gui.dataset.frames.names import Run, is_dated, runs_in, steps_of
from hbb2obb_gui.dataset.frames.probing import Probes, spans_of

_SHORTEST = 3
# A clip must be longer if its camera moves, and if most images beside it are stills: photographers often
# take a few shots of one subject.
_MORE_IF_MOVING, _MORE_AMONG_STILLS = 2, 3
_MOST_ODD = 2  # Frames in a row that a moving camera's clip can lose.
_COPIES_TRIED, _FEW_STRETCHES = 8, 20
_LONG_VIDEO = 8
_BREAK = 1_000  # The time between two videos of one camera, in frames.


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
        is_linked = linked[places.start : places.stop]
        if not is_linked.any():
            continue
        steps = steps_of(run.names)
        chains = _bridged(probes, spans_of(is_linked) + places.start, places, links)
        shortest = _SHORTEST + _MORE_AMONG_STILLS * (is_linked[:-1].mean() < 0.6)
        for chain in (each for each in chains if len(each) > 1):
            if are_frames or _is_clip(probes, chain, shortest, len(places), links):
                for own in _by_video(chain - places.start, steps, run):
                    times = _times(steps[own[0] : own[-1]])[own - own[0]]
                    clips.append(
                        Clip([run.images[at] for at in own], times, _motions(probes, own + places.start))
                    )
    return Sequences(clips)


def _without_copies(run: Run, links: Links) -> Run:
    """Of a frame's augmented copies, the first stands for it, unless some are flipped, turned or cropped."""
    if len(set(run.names)) == len(run.names):
        return run
    frames = [list(copies) for _, copies in groupby(range(len(run.names)), run.names.__getitem__)]
    copied = [copies for copies in frames if len(copies) > 1]
    tried = [pair for copies in copied[:: len(copied) // _COPIES_TRIED + 1] for pair in pairwise(copies[:3])]
    found = (links.between([(run.images[a], run.images[b])], only_fixed=True)[0] for a, b in tried)
    are_aligned = len(frames) >= _SHORTEST and all(link.likeness in UNMOVED for link in found)
    kept = [copies[0] for copies in frames if are_aligned or len(copies) == 1]
    return Run([run.images[at] for at in kept], [run.names[at] for at in kept])


def _videos(run: Run) -> list[Run]:
    starts = [0, *(np.flatnonzero(np.isinf(steps_of(run.names))) + 1).tolist(), len(run.names)]
    return [Run(run.images[start:stop], run.names[start:stop]) for start, stop in pairwise(starts)]


def _by_video(chain: Indices, steps: Floats, run: Run) -> list[Indices]:
    """One camera's videos have objects and ids of their own. Its days and short bursts stay together."""
    ends = chain[0] + np.flatnonzero(np.isinf(steps[chain[0] : chain[-1]]))
    videos = np.split(chain, np.searchsorted(chain, ends, "right"))
    is_whole = is_dated(run.names[0]) or len(chain) < _LONG_VIDEO * len(videos)
    return [chain] if is_whole else [each for each in videos if len(each) > 1]


def _bridged(probes: Probes, spans: Indices, run: range, links: Links) -> Iterator[Indices]:
    """The linked stretches, joined across black, flashed or broken frames, which are left out.

    A joint's link is written into `probes`, at the frame before it.
    """
    stretches = [np.arange(start, stop + 1) for start, stop in spans.tolist()]
    if stretches[0][0] == run[0] + 2:
        stretches.insert(0, np.array([run[0]]))
    if stretches[-1][-1] == run[-1] - 2:
        stretches.append(np.array([run[-1]]))
    chain = stretches[:1]
    for before, after in pairwise(stretches):
        if bridge := _bridge(probes, before, after, links, len(stretches) <= _FEW_STRETCHES):
            probes.likeness[before[-1]], probes.motions[before[-1]] = bridge[:2]
            chain.append(after)
        else:
            yield np.concatenate(chain)
            chain = [after]
    yield np.concatenate(chain)


def _bridge(probes: Probes, before: Indices, after: Indices, links: Links, is_thorough: bool) -> Link | None:
    def link(first: int, second: int, only_fixed: bool) -> Link:
        return links.between([(probes.images[first], probes.images[second])], only_fixed)[0]

    left_out = after[0] - before[-1] - 1
    least = Likeness.ALIKE if Likeness.ALIKE in probes.likeness[[before[0], after[0]]] else Likeness.SAME
    if left_out and (found := link(before[-1], after[0], left_out > _MOST_ODD)).likeness >= least:
        return found
    # Dusk, fog or glare can hide that a camera is the same, which its other pictures show.
    if is_thorough and all(_is_fixed(probes.likeness[each[:-1]]) for each in (before, after)):
        pairs = product(before[[0, len(before) // 2]], after[[len(after) // 2, -1]])
        if any(link(first, second, True).likeness in UNMOVED for first, second in pairs):
            return Link(Likeness.FIXED)
    return None


def _is_fixed(likeness: Indices) -> bool:
    return bool(np.isin(likeness, NO_MOTION).sum() > 0.5 * len(likeness))


def _is_clip(probes: Probes, chain: Indices, shortest: int, run_length: int, links: Links) -> bool:
    likeness, shifts = probes.likeness[chain[:-1]], probes.motions[chain[:-1]].view(complex)[:, 1]
    if len(chain) < min(shortest + _MORE_IF_MOVING * (not _is_fixed(likeness)), run_length):
        return False
    # Files of one size are copies, unless something changes slowly. Noise and light change a frame's size.
    if (likeness == Likeness.SAME).all() and 2 * len(np.unique(probes.sizes[chain])) <= len(chain):
        first, *others = (probes.images[at] for at in chain[[0, len(chain) // 2, -1]])
        return any(each.likeness > Likeness.SAME for each in links.between(product([first], others), True))
    # Augmented copies leap to and fro. A camera keeps to its course.
    return bool((likeness == Likeness.LEAPT).mean() < 0.4 or np.cos(np.diff(np.angle(shifts))).mean() > 0.2)


def _motions(probes: Probes, chain: Indices) -> Motions:
    """A fixed camera's sway is too near the noise to be of use, and a plain ground shows no motion."""
    likeness = probes.likeness[chain[:-1]]
    is_plain = (likeness == Likeness.ALIKE).mean() > 0.25
    if is_plain or (_is_fixed(likeness) and likeness.max() <= Likeness.SWAYED):
        return np.tile(STILL, (len(chain), 1))
    return np.vstack([STILL, probes.motions[chain[:-1]].view(complex)])


def _times(steps: Floats) -> Floats:
    """A step of the frame numbers that is small but not rare counts as 1."""
    known = steps[np.isfinite(steps)]
    usual = np.quantile(known, 0.15, method="lower") if len(known) else 1
    return np.cumsum([0, *(steps / usual).round().clip(1, _BREAK)])
