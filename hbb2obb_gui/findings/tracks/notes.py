"""What a frame's neighbours say of its labels. The checks take it from here."""

import zlib
from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import NO_BOXES, NO_TRACK, Boxes
from hbb2obb_gui.core.geometry import Indices, Size, ranges
from hbb2obb_gui.findings.finding import Rows
from hbb2obb_gui.findings.tracks.blocks import TRACK_KEYS, Block
from hbb2obb_gui.findings.tracks.faults import STEADY_LENGTH, Faults, find_faults
from hbb2obb_gui.findings.tracks.linking import Linked, link
from hbb2obb_gui.findings.tracks.sightings import NONE, Sightings

MOST_BOXES = 1_000  # A frame with more isn't linked.


class Standing(IntEnum):
    UNKNOWN = 0
    LONE = 1  # No other frame has its object, though most objects are followed.
    STEADY = 2  # It is one of a track's many boxes.


ON_TRACK = np.dtype([*TRACK_KEYS, ("standing", "i1")])
FAULT = np.dtype(
    [*TRACK_KEYS, ("fault", "i1"), ("box", "<i4"), ("twin", "<i4"), ("log_odds", "<f4"), ("is_long", "?")]
)


class TrackNotes(NamedTuple):
    boxes: Rows  # ON_TRACK, for each hand-drawn box.
    faults: Rows  # FAULT.
    suggestions: Boxes  # For each fault.

    @property
    def checksum(self) -> int:
        """It changes whenever the frame's findings, or their series, may have."""
        return zlib.crc32(self.boxes.tobytes() + self.faults.tobytes() + self.suggestions.to_bytes())


class BlockNotes(NamedTuple):
    frames: list[TrackNotes]
    # The frames of the clip at which an id doesn't plainly stay with its object, each with that id.
    breaks: set[tuple[int, int]]


def note_tracks(
    block: Block, labels: Sequence[Boxes | None], size: Size, ignored: frozenset[int]
) -> BlockNotes:
    """`labels` are those of the block's window. A frame with None is passed over, so it has no gaps."""
    passed_over = np.array([each is None for each in labels])
    counts = np.array([len(each or ()) for each in labels])
    boxes, (frame, number) = Boxes.joined(list(filter(None, labels))), ranges(np.zeros_like(counts), counts)
    is_linked = (counts[frame] <= MOST_BOXES) & (boxes.sides.min(axis=1) > 0)
    is_linked &= ~np.isin(boxes.classes, list(ignored))
    on_track, faults, suggestions = np.zeros(len(boxes), ON_TRACK), np.zeros(0, FAULT), NO_BOXES
    fault_frame, breaks = np.zeros(0, np.intp), set[tuple[int, int]]()
    if is_linked.any():
        stretch, number, in_clip = (
            block.stretch(passed_over),
            number[is_linked],
            frame[is_linked] + block.window.start,
        )
        seen = Sightings(stretch, boxes[is_linked], stretch.steps[frame[is_linked]])
        linked, names = link(seen), in_clip * MOST_BOXES + number + 1
        rows = np.zeros(len(seen), ON_TRACK)
        rows["enters"], rows["leaves"] = block.track_keys(linked, frame[is_linked], names)
        rows["standing"] = _standings(seen, linked)
        on_track[is_linked] = rows

        found = list(find_faults(seen, linked, size))
        fault_frame = stretch.steps.searchsorted(np.concatenate([each.frame for each in found]))
        order = np.argsort(fault_frame, kind="stable")
        faults = np.concatenate([_fault_rows(each, rows, number, names) for each in found])[order]
        suggestions, fault_frame = (
            Boxes.joined([each.suggestions for each in found])[order],
            fault_frame[order],
        )
        ids = seen.boxes.track_ids
        is_break = (ids != NO_TRACK) & (linked.came_from != ids)
        breaks.update(zip(in_clip[is_break].tolist(), ids[is_break].tolist(), strict=True))

    edges = np.arange(block.frames.start, block.frames.stop + 1) - block.window.start
    spans = (pairwise(each.searchsorted(edges).tolist()) for each in (frame, fault_frame))
    notes = [
        TrackNotes(on_track[a:b], faults[c:d], suggestions[c:d] if d > c else NO_BOXES)
        for (a, b), (c, d) in zip(*spans, strict=True)
    ]
    return BlockNotes(notes, breaks)


def _standings(seen: Sightings, linked: Linked) -> Indices:
    is_steady = linked.chains.lengths >= STEADY_LENGTH
    is_lone = (linked.chains.lengths == 1) & (is_steady.mean() > 0.8)
    is_lone &= (seen.frame > 0) & (seen.frame < len(seen.stretch.times) - 1)
    return np.select([is_steady, is_lone], [Standing.STEADY, Standing.LONE], Standing.UNKNOWN)


def _fault_rows(faults: Faults, on_track: Rows, number: Indices, names: Indices) -> Rows:
    rows, numbers = np.zeros(len(faults.frame), FAULT), np.append(number, NONE)
    rows["fault"], rows["log_odds"], rows["is_long"] = faults.fault, faults.log_odds.round(1), faults.is_long
    rows["box"], rows["twin"] = numbers[faults.box], numbers[faults.twin]
    for key, _ in TRACK_KEYS:  # A fault that may be no fault isn't answered along with its track's others.
        is_apart = rows["is_long"] | (faults.log_odds < 0)
        rows[key] = np.where(is_apart, names[faults.box] + 2**62, on_track[key][faults.box])
    return rows
