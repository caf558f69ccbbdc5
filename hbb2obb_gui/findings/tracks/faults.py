"""What the labels' own tracks show to be wrong: gaps, jumps, flickers and swapped ids.

The log-odds here are set by hand, on planted errors. docs/measurements.md says how they do.
"""

from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import NO_TRACK, Boxes
from hbb2obb_gui.core.clips import STILL
from hbb2obb_gui.core.geometry import (
    Floats,
    Indices,
    Mask,
    Size,
    area,
    clip,
    iou,
    overlapping_pairs,
    ranges,
    to_centres,
    to_corners,
)
from hbb2obb_gui.findings.tracks.linking import Linked, misfit
from hbb2obb_gui.findings.tracks.paths import interpolated, stretched
from hbb2obb_gui.findings.tracks.sightings import NONE, Chains, Sightings

SHORT_GAP = 5  # In frames. Through a longer one the object may well be hidden.
STEADY_LENGTH = 5  # A track of so many boxes is no accident.
_NEARBY = 8  # In frames.
_ORDERLY_BEND = 0.2
_LEAST_JUMP = 0.1  # In sizes of the box.
_JUMP_IOU, _JUMP_PIXELS = 0.75, 2.5  # A jump overlaps its place on the path less, and is farther from it.
_LONGEST_FLICKER = 30
_LEAST_LOG_ODDS = -2.5


class Fault(IntEnum):
    GAP = 0
    JUMP = 1
    FLICKER = 2
    SWAP = 3


class Faults(NamedTuple):
    """Any number of one sort. Each array has an entry for each."""

    fault: Fault
    frame: Indices
    box: Indices  # The sighting that is wrong. For a gap, the last one before it.
    suggestions: Boxes
    log_odds: Floats
    twin: Indices | int = NONE  # The other box of a swap.
    is_long: Mask | bool = False  # It is part of a gap of over SHORT_GAP frames.


def find_faults(seen: Sightings, linked: Linked, size: Size) -> Iterator[Faults]:
    seen = _at_their_straightest(seen, linked.chains)
    corners = seen.boxes.corners
    at_border = np.minimum(corners[:, :2], size - corners[:, 2:]).min(axis=1) < 2
    is_off, on_path = _leave_out_spikes(seen, linked.chains, at_border)
    classes, flickers = _flickers(seen, linked.chains)
    disorder = _disorder(seen, linked.chains, on_path)
    for faults in (
        flickers,
        _swaps(seen, linked),
        _jumps(seen, linked.chains, on_path, is_off, at_border, size),
        _gaps(seen, linked, on_path, classes, size),
        _gaps_at_ends(seen, linked, on_path, classes, size),
    ):
        is_jump = faults.fault is Fault.JUMP
        is_by_id = (linked.ids[faults.box] != NO_TRACK) & (not is_jump)
        log_odds = faults.log_odds - np.where(is_by_id, 0, disorder[faults.frame])
        yield _chosen(faults._replace(log_odds=log_odds), log_odds > _LEAST_LOG_ODDS)


def _disorder(seen: Sightings, chains: Chains, on_path: Chains) -> Floats:
    """Per frame, the log-odds against any fault. Where few boxes keep to a path, the links are mere chance.

    That is so in a time-lapse, and where a quick camera's frames are far apart.
    """
    every, frames = np.arange(len(seen)), len(seen.stretch.times)
    counts = (seen.frame > seen.frame[0]) & (seen.frame < seen.frame[-1])
    before, after = on_path.before[:-1], on_path.after[:-1]
    is_orderly = (before != NONE) & (after != NONE) & (_bend(seen, before, every, after) < _ORDERLY_BEND)
    orderly, total = (
        np.convolve(np.bincount(seen.frame, each, frames), np.ones(2 * _NEARBY + 1))[_NEARBY:-_NEARBY] + 2
        for each in (is_orderly, counts)
    )
    # In a car park or on a tray, other objects take the same places, so gaps and flickers are the rule.
    first, second = chains.links
    changes = (seen.frame[second] > seen.frame[first] + 1) + 0.5 * (
        seen.boxes.classes[first] != seen.boxes.classes[second]
    )
    turnover = np.interp(changes.sum() / (len(seen) + 20), (0.15, 0.3), (0, 6))
    return np.asarray(np.maximum(np.interp(orderly / total, (0.25, 0.48), (6, 0)), turnover))


def _at_their_straightest(seen: Sightings, chains: Chains) -> Sightings:
    """Each track with or without the camera's motion. That is the background's, and parallax can spoil it."""
    if (seen.stretch.poses == STILL).all():
        return seen
    as_filmed = Sightings(seen.stretch, seen.boxes, seen.frame, np.ones(len(seen), bool))
    steadied, filmed = (_usual_bend(each, chains) for each in (seen, as_filmed))
    return Sightings(seen.stretch, seen.boxes, seen.frame, (filmed < steadied)[chains.track])


def _usual_bend(seen: Sightings, chains: Chains) -> Floats:
    """By track. It is a geometric mean, which a few spikes hardly raise."""
    bend = _bend(seen, chains.before[:-1], np.arange(len(seen)), chains.after[:-1])
    return np.asarray(
        np.exp(np.bincount(chains.track, np.log(bend + 0.01)) / np.bincount(chains.track).clip(1)) - 0.01
    )


def _bend(seen: Sightings, before: Indices, box: Indices, after: Indices) -> Floats:
    """How far each box lies from the path between two others. It is 0 where one of them is NONE."""
    off = seen.distance(box, seen.on_path(before, after, seen.time[box]))
    return np.where((before == NONE) | (box == NONE) | (after == NONE), 0, off)


def _leave_out_spikes(seen: Sightings, chains: Chains, at_border: Mask) -> tuple[Mask, Chains]:
    """Find the boxes without which their track is much straighter. A real turn gains nothing that way."""
    is_off, every = np.zeros(len(seen), bool), np.arange(len(seen))
    for round_ in range(3):  # Of two spikes that are close together, each round finds one.
        before, after = chains.before, chains.after
        bend = np.append(_bend(seen, before[:-1], every, after[:-1]), 0)
        with_it = bend[:-1] + bend[before[:-1]] + bend[after[:-1]]
        box = np.flatnonzero(with_it > _LEAST_JUMP / 2)
        last, next_ = before[box], after[box]
        gain = np.zeros(len(seen) + 1)
        gain[box] = (
            with_it[box] - _bend(seen, before[last], last, next_) - _bend(seen, last, next_, after[next_])
        )
        # Any end's removal takes a bend away, so that counts only as far as the next bend is smaller.
        gain[box] -= 1.5 * np.where(
            last == NONE, bend[after[next_]], np.where(next_ == NONE, bend[before[last]], 0)
        )
        gain[box[((last == NONE) | (next_ == NONE)) & (at_border[box] | (round_ > 0))]] = 0
        rivals = np.maximum.reduce([gain[each] for each in (before[last], last, next_, after[next_])])
        spikes = box[(gain[box] > _LEAST_JUMP / 2) & (gain[box] >= rivals) & (chains.lengths[box] > 3)]
        if not len(spikes):
            break
        is_off[spikes] = True
        chains = chains.without(is_off)
    return is_off, chains


def _neighbours_on_path(chains: Chains, box: Indices, is_off: Mask) -> tuple[Indices, Indices]:
    """The nearest sightings before and after each box that are no spikes."""
    skipped, found = np.append(is_off, False), []
    for neighbour in (chains.before, chains.after):
        near = neighbour[box]
        while skipped[near].any():
            near = np.where(skipped[near], neighbour[near], near)
        found.append(near)
    return found[0], found[1]


def _roughness(seen: Sightings, on_path: Chains, last: Indices, next_: Indices) -> Floats:
    """How much a track bends around two of its boxes. Either may be NONE."""
    before, after = on_path.before, on_path.after
    around = np.concatenate([before[last], last, next_, after[next_]])
    counts = ((before[around] != NONE) & (after[around] != NONE)).reshape(4, -1).sum(axis=0)
    bends = _bend(seen, before[around], around, after[around]).reshape(4, -1).sum(axis=0)
    return np.asarray((bends + 0.04) / (counts + 0.3))


def _jumps(
    seen: Sightings, chains: Chains, on_path: Chains, is_off: Mask, at_border: Mask, size: Size
) -> Faults:
    box = np.flatnonzero(is_off)
    last, next_ = _neighbours_on_path(chains, box, is_off)
    first = np.where(last == NONE, on_path.after[next_], last)
    second = np.where(next_ == NONE, on_path.before[last], next_)
    kept = (first != NONE) & (second != NONE)
    box, last, next_, first, second = (each[kept] for each in (box, last, next_, first, second))
    expected = seen.on_path(first, second, seen.time[box])
    off = seen.distance(box, expected)
    # At a turn, the box lies where one side of its track leads.
    for near, far in ((last, on_path.before[last]), (next_, on_path.after[next_])):
        one_sided = seen.distance(box, seen.on_path(far, near, seen.time[box]))
        off = np.where(far == NONE, off, np.minimum(off, 1.5 * one_sided))
    # Boxes that are drawn frame by frame wobble, and a walker's limbs swing.
    wobble = np.maximum(_roughness(seen, on_path, last, next_), _usual_bend(seen, chains)[chains.track[box]])
    log_odds = 3 * np.log(np.clip(off / (0.07 + 2.5 * wobble), 1e-6, 3.5)) - 1
    log_odds -= np.where((last == NONE) | (next_ == NONE), 2.0, 0)
    # A box that the border cuts changes its shape as its object comes or goes.
    log_odds -= np.where(at_border[box] | at_border[first] | at_border[second], 1.5, 0)
    # Where most of a frame's boxes jump, it is the camera that does.
    is_clear, frame = log_odds > -2, seen.frame[box]
    jumping = np.bincount(frame[is_clear], minlength=len(seen.stretch.times))[frame]
    log_odds[(jumping > 2) & (2 * jumping > np.bincount(seen.frame)[frame])] -= 5
    suggestions = _placed(seen, first, second, seen.frame[box], expected, size, like=box)
    is_plain = iou(suggestions.corners, clip(seen.boxes[box].corners, size)) < _JUMP_IOU
    is_plain &= (off * seen.size[box] > _JUMP_PIXELS) & (area(suggestions.corners) > 0)
    return _chosen(Faults(Fault.JUMP, seen.frame[box], box, suggestions, log_odds), is_plain)


def _gaps(seen: Sightings, linked: Linked, on_path: Chains, classes: Indices, size: Size) -> Faults:
    chains = linked.chains
    end, start = chains.links
    missing = seen.frame[start] - seen.frame[end] - 1
    end, start, missing = (each[missing > 0] for each in (end, start, missing))
    is_off = on_path.lengths < np.minimum(chains.lengths, 2)
    last, next_ = _neighbours_on_path(chains, end, is_off)[0], _neighbours_on_path(chains, start, is_off)[1]
    last = np.where(is_off[end] & (last != NONE), last, end)
    next_ = np.where(is_off[start] & (next_ != NONE), next_, start)

    has_id = (linked.ids[end] != NO_TRACK) & (linked.ids[end] == linked.ids[start])
    log_odds = 3 - 1.1 * np.log(missing) - np.where(has_id, 0, 4 * misfit(seen, on_path, last, next_))
    log_odds -= np.where(has_id, 0, np.interp(chains.lengths[end], (2, 5), (2.5, 0)))

    gap, frame = ranges(seen.frame[end] + 1, missing)
    expected = seen.on_path(last[gap], next_[gap], seen.stretch.times[frame])
    suggestions = _placed(seen, last[gap], next_[gap], frame, expected, size)
    suggestions = replace(suggestions, classes=classes[end[gap]], tracks=linked.ids[end[gap]])
    # Many datasets give a hidden object no box.
    hidden = _best_overlap(seen, suggestions, frame, chains.lengths > 2)
    hidden = np.bincount(gap, hidden, len(end)) / missing
    log_odds -= np.interp(hidden, (0.1, 0.6), (0, 1)) * np.where(missing > 2, 2, 1)
    gaps = Faults(Fault.GAP, frame, end[gap], suggestions, log_odds[gap], NONE, missing[gap] > SHORT_GAP)
    return _chosen(gaps, area(suggestions.corners) > 0.5 * suggestions.sides.clip(1).prod(axis=1))


def _gaps_at_ends(seen: Sightings, linked: Linked, on_path: Chains, classes: Indices, size: Size) -> Faults:
    """A track that lacks only the clip's first or last frame. One that ends elsewhere may be out of sight."""
    chains, frames = linked.chains, len(seen.stretch.times)
    box = np.append(chains.ends, chains.starts)
    step = np.where(np.arange(len(box)) < len(chains.ends), 1, -1)
    near = np.where(step > 0, on_path.before[box], on_path.after[box])
    frame = seen.frame[box] + step
    kept = (near != NONE) & ((frame == 0) | (frame == frames - 1)) & (chains.lengths[box] >= STEADY_LENGTH)
    box, near, frame = box[kept], near[kept], frame[kept]
    expected = seen.on_path(near, box, seen.stretch.times[frame])
    suggestions = _placed(seen, near, box, frame, expected, size)
    suggestions = replace(suggestions, classes=classes[box], tracks=linked.ids[box])
    log_odds = 0.5 - 3 * _best_overlap(seen, suggestions, frame, np.ones(len(seen), bool))
    corners = to_corners(seen.in_frame(box, expected, frame))
    is_inside = np.minimum(corners[:, :2], size - corners[:, 2:]).min(axis=1) > 0.25 * seen.boxes.sides[
        box
    ].min(axis=1)
    return _chosen(Faults(Fault.GAP, frame, box, suggestions, log_odds), is_inside & (area(corners) > 0))


def _best_overlap(seen: Sightings, boxes: Boxes, frame: Indices, counts: Mask) -> Floats:
    order, best = np.argsort(frame, kind="stable"), np.zeros(len(frame))
    own, other, overlap = overlapping_pairs(
        boxes.corners[order], seen.boxes.corners, 0, (frame[order], seen.frame)
    )
    np.maximum.at(best, order[own], np.where(counts[other], overlap, 0))
    return best


def _flickers(seen: Sightings, chains: Chains) -> tuple[Indices, Faults]:
    """Also gives each sighting's class once its flickers are mended."""
    classes, order = seen.boxes.classes, chains.order
    _, pair, count = np.unique((chains.track << 32) + classes, return_inverse=True, return_counts=True)
    commonest = np.zeros(len(seen), np.intp)
    by_count = np.argsort(count[pair], kind="stable")
    commonest[chains.track[by_count]] = by_count
    usual = commonest[chains.track]

    is_new_run = np.append(True, np.diff(pair[order]) != 0)[: len(seen)]
    run = np.empty(len(seen), np.intp)
    run[order] = np.cumsum(is_new_run) - 1
    run_length = np.bincount(run)[run]
    # A track that changes its class for good may be a light that turns green, or two objects.
    sides = np.bincount(run, (chains.before[:-1] != NONE) & (run[chains.before[:-1]] != run), len(seen))
    sides += np.bincount(run, (chains.after[:-1] != NONE) & (run[chains.after[:-1]] != run), len(seen))
    box = np.flatnonzero((count[pair] < count[pair[usual]]) & (run_length <= _LONGEST_FLICKER))
    lead = np.log(count[pair[usual[box]]] / count[pair[box]]).clip(0, 2.5)
    log_odds = 0.5 + lead - 0.8 * np.log(run_length[box]) - np.where(sides[run[box]] < 2, 1.2, 0)
    suggestions = seen.boxes[box].with_classes(classes[usual[box]])
    suggestions = replace(suggestions, scores=np.full(len(box), np.nan))
    flickers = _chosen(
        Faults(Fault.FLICKER, seen.frame[box], box, suggestions, log_odds), log_odds > _LEAST_LOG_ODDS
    )
    mended = classes.copy()
    mended[flickers.box] = flickers.suggestions.classes
    return mended, flickers


def _swaps(seen: Sightings, linked: Linked) -> Faults:
    """Two ids that swap and swap back are one fault, at the first of its frames."""
    swapped = linked.swapped[np.argsort(seen.frame[linked.swapped[:, 0]], kind="stable")]
    told = set[frozenset[int]]()
    is_first = np.zeros(len(swapped), bool)
    for at, pair in enumerate(map(frozenset, linked.ids[swapped].tolist())):
        is_first[at] = pair not in told
        told ^= {pair}
    box, twin = swapped[is_first].T
    suggestions = replace(seen.boxes[box], tracks=linked.ids[twin], scores=np.full(len(box), np.nan))
    return Faults(Fault.SWAP, seen.frame[box], box, suggestions, np.full(len(box), 1.5), twin)


def _placed(
    seen: Sightings,
    first: Indices,
    second: Indices,
    frame: Indices,
    corners: Floats,
    size: Size,
    like: Indices | None = None,
) -> Boxes:
    """The boxes for steadied corners on the path through two sightings, within the image as those are."""
    corners = to_corners(seen.in_frame(first, corners, frame))
    ends = seen.boxes[first], seen.boxes[second]
    low = np.minimum(np.minimum(ends[0].corners, ends[1].corners)[:, :2], 0)
    high = np.maximum(np.maximum(ends[0].corners, ends[1].corners)[:, 2:], size)
    bounds = to_centres(corners.clip(np.tile(low, 2), np.tile(high, 2))).round(2)
    boxes = Boxes(seen.boxes.classes[first if like is None else like], bounds, np.full(len(frame), np.nan))
    if seen.boxes.outlines is None:
        return boxes
    shares = (seen.stretch.times[frame] - seen.time[first]) / (seen.time[second] - seen.time[first])
    shaped = []
    for box, start, end, share in zip(boxes, *ends, shares.clip(0, 1).tolist(), strict=True):
        between = interpolated(start, end, share)._replace(class_id=box.class_id)
        is_rigid = between.outline and between.outline.oriented
        shaped.append(
            stretched(between, np.append(box.bounds[:2], (between if is_rigid else box).bounds[2:]))
        )
    return Boxes.of(shaped)


def _chosen(faults: Faults, wanted: Mask) -> Faults:
    return Faults._make(each if isinstance(each, int) else each[wanted] for each in faults)
