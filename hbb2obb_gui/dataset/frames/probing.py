"""Find how each image is linked to the next, while decoding few of a large dataset.

A survey compares neighbours at regular places. Between two such probes, stills are taken to stay stills, and
a fixed camera to stay where it is. Where the two disagree, the span is halved. A moving camera's frames are
all compared, since that gives their motions. The limits count pairs, not seconds, so that a dataset is
judged alike on any computer.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from hbb2obb_gui.core.geometry import Floats, Indices, Mask
from hbb2obb_gui.dataset.frames.links import Likeness, Links

UNKNOWN = -1
MOST_MEASURED = 5_000  # Frames of moving cameras. In clips beyond that, motions stay unknown.
_SURVEY_BYTES, _BYTES_OF_A_PROBE = 40e6, 600e3  # What a probe costs, beside decoding its two files.
_IMAGES_FOR_A_PROBE = 1_000  # The survey grows this slowly with the dataset.
_MOST_SEARCHED = 1_500  # Probes for the places where clips begin and end.
_SHORT_SPAN = 4
_NOTABLE_JUMP = 8  # Times the usual change of file size from frame to frame.


class Probes:
    """Place i stands for the link from image i to the next. The runs' images are laid end to end."""

    def __init__(self, runs: Sequence[Sequence[str]], links: Links, all_are_frames: bool) -> None:
        self.images = [image for run in runs for image in run]
        self.runs = [range(*ends) for ends in pairwise(np.cumsum([0, *map(len, runs)]).tolist())]
        self.likeness = np.full(len(self.images), UNKNOWN)
        self.likeness[[run[-1] for run in self.runs]] = Likeness.RESIZED
        self.motions = np.tile([1.0, 0, 0, 0], (len(self.images), 1))
        self._links, self._jumps = links, np.zeros(len(self.images))
        self._least = Likeness.UNRELATED if all_are_frames else Likeness.SAME
        runs_to_search = self._survey()
        self._measure(self._search(self.runs if all_are_frames else runs_to_search))

    @property
    def linked(self) -> Mask:
        return self.likeness >= self._least

    def _probe(self, places: Iterable[int]) -> None:
        new = sorted({at for at in places if self.likeness[at] == UNKNOWN})
        for at, link in zip(new, self._links.between(self._pairs(new)), strict=True):
            self.likeness[at], self.motions[at] = link

    def _pairs(self, places: Iterable[int]) -> list[tuple[str, str]]:
        return [(self.images[at], self.images[at + 1]) for at in places]

    def _survey(self) -> list[range]:
        """Gives the runs that have frames, or lie beside some."""
        count = len(self.images)
        usual_bytes = np.median([self._links.file_size(each) for each in self.images[:: count // 16 + 1]])
        most = int(
            max(_SURVEY_BYTES // (2 * usual_bytes + _BYTES_OF_A_PROBE), 6) + count // _IMAGES_FOR_A_PROBE
        )
        # A power of two, so that most places stay the same when images are added.
        stride = 1 << (count // most).bit_length()
        places = np.flatnonzero(self.likeness[::stride] == UNKNOWN) * stride
        longest = sorted((run for run in self.runs if len(run) <= stride), key=len, reverse=True)[:most]
        places = np.union1d(places, np.array([run[len(run) // 2 - 1] for run in longest], np.intp))
        self._probe(places.tolist())
        found = np.cumsum([0, *(self.likeness[places] >= Likeness.SAME)])
        firsts, lasts = np.searchsorted(places, [(run[0], run[-1]) for run in self.runs]).T
        is_surveyed = lasts > firsts
        firsts, lasts = np.where(is_surveyed, [firsts, lasts], [firsts - 1, lasts + 1]).clip(0, len(places))
        return [self.runs[at] for at in np.flatnonzero(found[lasts] > found[firsts])]

    def _search(self, runs: Sequence[range]) -> list[range]:
        """Find where clips begin and end. Gives the spans of places in which a camera moves."""
        for run in runs:
            self._jumps[run.start : run.stop - 1] = _size_jumps(
                [self._links.file_size(self.images[at]) for at in run]
            )
        jumps = np.argsort(-self._jumps, kind="stable")[: _MOST_SEARCHED // 3]
        jumps = jumps[self._jumps[jumps] > _NOTABLE_JUMP]
        self._probe([*(at for run in runs for at in (run[0], run[-2])), *jumps.tolist()])
        # A probe that met a cut or an odd frame says nothing of the spans beside it.
        self._probe(
            at + step for run in runs for at in self._lone_cuts(run) for step in (-1, 1) if at + step in run
        )
        spans = [span for run in runs for span in self._unknown_spans(run)]
        moving, left = [], _MOST_SEARCHED
        while spans:
            spans = self._unsettled(spans, moving)
            if (left := left - len(spans)) < 0:
                break
            self._probe(
                at for span in spans for at in (span if len(span) <= _SHORT_SPAN else [span[len(span) // 2]])
            )
            spans = [part for span in spans for part in self._unknown_spans(span)]
        for span in spans:  # There were too many to search.
            if self.likeness[[span.start - 1, span.stop]].min() >= self._least:
                self.likeness[span.start : span.stop] = Likeness.SAME
                self.likeness[span[self._jumps[span.start : span.stop].argmax()]] = Likeness.UNRELATED
        return moving

    def _lone_cuts(self, run: range) -> list[int]:
        """The probes that found no link, in a run in which most did."""
        likeness = self.likeness[run.start : run.stop - 1]
        cuts = np.flatnonzero((likeness != UNKNOWN) & (likeness < self._least))
        is_video = len(cuts) < 4 * (likeness >= self._least).sum()
        return list((cuts + run.start).tolist()) if is_video else []

    def _unknown_spans(self, places: range) -> list[range]:
        is_unknown = self.likeness[places.start : places.stop] == UNKNOWN
        return [range(*ends) for ends in (spans_of(is_unknown) + places.start).tolist()]

    def _unsettled(self, spans: Sequence[range], moving: list[range]) -> list[range]:
        """Fill the spans that their ends explain, and give the others."""
        ends = np.array([self.likeness[[span.start - 1, span.stop]] for span in spans])
        is_linked = ends >= self._least
        inner = np.flatnonzero(is_linked.all(axis=1))
        pairs = [(self.images[spans[at].start], self.images[spans[at].stop]) for at in inner]
        unsettled = [spans[at] for at in np.flatnonzero(is_linked[:, 0] != is_linked[:, 1])]
        fixed = Likeness.SAME, Likeness.FIXED
        for at, across in zip(inner, self._links.between(pairs, only_fixed=True), strict=True):
            span, ends_are_fixed = spans[at], set(ends[at]) <= set(fixed)
            if ends_are_fixed and across.likeness in fixed:
                self.likeness[span.start : span.stop] = across.likeness
            elif across.likeness < Likeness.UNRELATED or (ends_are_fixed and across.likeness < Likeness.SAME):
                unsettled.append(span)
            else:
                moving.append(span)
        return unsettled

    def _measure(self, moving: Sequence[range]) -> None:
        """Whole clips or none of them: a motion that stops being known looks like a jolt."""
        is_moving = np.zeros(len(self.images), bool)
        for span in moving:
            is_moving[span.start : span.stop] = True
        clips = [np.arange(*ends) for ends in spans_of(self.linked | is_moving)]
        wanted, left = [], MOST_MEASURED
        for clip in sorted(clips, key=lambda clip: is_moving[clip].sum()):
            places = clip[is_moving[clip]]
            if (left := left - len(places)) >= 0:
                wanted += places.tolist()
            else:
                self.likeness[places], self.motions[clip] = Likeness.MOVED, (1, 0, 0, 0)
        self._probe(wanted)


def spans_of(mask: Mask) -> Indices:
    """A row of start and stop for each stretch that is True."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _size_jumps(sizes: Sequence[int]) -> Floats:
    """A video's files hardly change in size from frame to frame, except at a cut or an odd frame."""
    changes = np.abs(np.diff(np.log1p(sizes)))
    return np.asarray(changes / (np.median(changes) + 0.002))
