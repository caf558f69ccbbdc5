"""Find how each image is linked to the next, while decoding few of a large dataset.

A survey compares neighbours at some places. Between two such probes, stills are taken to stay stills, and a
fixed camera to stay where it is. Where the two disagree, the span is halved. File sizes say where to look:
a video's hardly change, except at a cut or an odd frame. A moving camera's frames are all compared, for their
motions. The limits count pairs, not seconds, so that a dataset is judged alike on any computer.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations, pairwise

import numpy as np

from hbb2obb_gui.core.geometry import Indices, Mask
from hbb2obb_gui.dataset.frames.links import NO_MOTION, Likeness, Link, Links

MOST_MEASURED = 5_000  # Frames of moving cameras. With more, their motions stay unknown.
_UNKNOWN = -1
_SURVEY_BYTES, _BYTES_OF_A_PROBE = 16e6, 800e3  # A probe costs as much as decoding that, and its two files.
_IMAGES_FOR_A_PROBE = 1_000  # The survey grows this slowly with the dataset.
_MOST_JUMPS, _MOST_SEARCHED = 400, 1_000  # Probes for the places where clips begin and end.
_SHORT_SPAN, _SAMPLED = 4, 60
_COURSE_STEPS, _FEW_COURSES = (1, 4), 6
_LEAST_CHANGE, _SLIGHT_CHANGE = 1e-4, 0.02  # The latter is a few pixels' move, which may come by jerks.
_SURE_JUMP = 0.15  # Where nothing is decoded, this change of file size counts as a cut.


class Probes:
    """Place i stands for the link from image i to the next. The runs' images are laid end to end."""

    def __init__(self, runs: Sequence[Sequence[str]], links: Links, all_are_frames: bool) -> None:
        self.images = [image for run in runs for image in run]
        self.runs = [range(*ends) for ends in pairwise(np.cumsum([0, *map(len, runs)]).tolist())]
        self.likeness = np.full(len(self.images), _UNKNOWN)
        self.likeness[[run[-1] for run in self.runs]] = Likeness.RESIZED
        self.motions = np.tile([1.0, 0, 0, 0], (len(self.images), 1))
        self._links = links
        self._least = Likeness.UNRELATED if all_are_frames else Likeness.ALIKE
        self.sizes = np.array([links.file_size(each) for each in self.images])
        self._changes = np.abs(np.diff(np.log1p(self.sizes), append=0))
        self._is_jump = np.zeros(len(self.images), bool)
        self._is_edge = (self.likeness != _UNKNOWN) | all_are_frames  # No link here is no sign of stills.
        self._measure(self._search(self.runs if all_are_frames else self._survey()))
        if not all_are_frames:
            self._unlink_lookalikes()

    @property
    def linked(self) -> Mask:
        return self.likeness >= self._least

    def _unlink_lookalikes(self) -> None:
        is_doubtful = self.likeness == Likeness.ALIKE
        for start, stop in spans_of(self.linked).tolist():
            alike = start + np.flatnonzero(is_doubtful[start:stop])
            is_doubtful[alike] = not self._keep_course(alike, range(start, stop + 1))
        is_doubtful[1:-1] |= is_doubtful[:-2] & is_doubtful[2:]  # Two of them happen to be very alike.
        self.likeness[is_doubtful] = Likeness.UNRELATED

    def _keep_course(self, places: Indices, images: range) -> bool:
        """Whether things keep their course across these places. In stills they go to and fro."""
        for step in _COURSE_STEPS:  # A slow thing shows its course only over several frames.
            starts = np.unique(places[:, None] - np.arange(2 * step))
            starts = starts[(starts >= images.start) & (starts + 2 * step < images.stop)]
            if len(starts) < (1 if step == 1 else _FEW_COURSES):
                break
            triples = (self.images[at : at + 3 * step : step] for at in starts[:: len(starts) // 24 + 1])
            pairs = (pair for triple in triples for pair in combinations(triple, 2))
            found = self._links.between(pairs, only_fixed=True)
            first, both, second = np.reshape([link.change for link in found], (-1, 3)).T
            # Two steps change twice their sum if they go one way, and half of it if they go anywhere.
            goes_on = both > np.where(both < _SLIGHT_CHANGE, 0.85, 1.2) * (first + second)
            moves = first + second > _LEAST_CHANGE
            if goes_on[moves].sum() > 0.6 * max(moves.sum(), len(moves) / 4):
                return True
        return False

    def _probe(self, places: Iterable[int]) -> None:
        new = sorted({at for at in places if self.likeness[at] == _UNKNOWN})
        pairs = [(self.images[at], self.images[at + 1]) for at in new]
        for at, link in zip(new, self._links.between(pairs), strict=True):
            self.likeness[at], self.motions[at], _ = link

    def _survey(self) -> list[range]:
        """Probe each stretch where its file sizes are steadiest. Gives the runs that may have frames."""
        count = len(self.images)
        most = max(_SURVEY_BYTES / (2 * np.median(self.sizes) + _BYTES_OF_A_PROBE), 6)
        # A power of two, so that most places stay the same when images are added.
        stride = 1 << int(count / (most + count / _IMAGES_FOR_A_PROBE)).bit_length()
        unsteadiness = np.convolve(np.minimum(self._changes, 0.3), np.ones(5))[2:-2] + 2 * self._is_edge
        stretches = np.pad(unsteadiness, (0, -count % stride), constant_values=np.inf).reshape(-1, stride)
        places = stretches.argmin(axis=1) + np.arange(0, count, stride)
        places = places[~self._is_edge[places]]
        self._probe(places.tolist())
        alike = places[self.likeness[places] == Likeness.ALIKE]
        if len(alike) >= _FEW_COURSES and not self._keep_course(alike, range(count)):
            self._least = Likeness.SAME  # They are stills of one kind, and not worth a search.
        hits = places[self.linked[places]]
        if len(hits) < 0.7 * len(places):  # Among stills, most hits are a few shots of one subject.
            self._probe(at for hit in hits.tolist() for at in (hit - 2, hit + 2) if 0 <= at < count)
            is_linked = np.pad(self.linked, 2)
            places = places[~self.linked[places] | is_linked[places] | is_linked[places + 4]]
        found = np.cumsum([0, *self.linked[places]])
        firsts, lasts = np.searchsorted(places, [(run[0], run[-1]) for run in self.runs]).T
        # A run with no probe of its own goes by those beside it.
        firsts, lasts = np.where(lasts > firsts, [firsts, lasts], [firsts - 1, lasts + 1]).clip(
            0, len(places)
        )
        return [self.runs[at] for at in np.flatnonzero(found[lasts] > found[firsts])]

    def _search(self, runs: Sequence[range]) -> list[range]:
        """Find where clips begin and end. Gives the spans of places in which a camera moves."""
        for run in runs:
            changes = self._changes[run.start : run.stop - 1]
            self._is_jump[run.start : run.stop - 1] = changes > max(8 * np.median(changes), 0.04)
        self._is_edge |= self._is_jump
        jumps = np.flatnonzero(self._is_jump)
        self._probe(jumps[np.argsort(-self._changes[jumps], kind="stable")[:_MOST_JUMPS]].tolist())
        moving: list[range] = []
        spans, left = list(runs), _MOST_SEARCHED + len(runs)
        while spans := self._unsettled([part for span in spans for part in self._unknown_in(span)], moving):
            if (left := left - len(spans)) < 0:
                linked = self.linked
                spans = [span for span in spans if linked[span.start - 1] and linked[span.stop]]
                self._assume(spans, Likeness.SAME)
                self.likeness[[self._greatest_change(span) for span in spans]] = Likeness.RESIZED
                break
            self._probe(at for span in spans for at in self._places_to_try(span))
        return moving

    def _unknown_in(self, places: range) -> list[range]:
        is_unknown = self.likeness[places.start : places.stop] == _UNKNOWN
        return [range(*ends) for ends in (spans_of(is_unknown) + places.start).tolist()]

    def _unsettled(self, spans: Sequence[range], moving: list[range]) -> list[range]:
        """Fill the spans that their ends explain, add a moving camera's to `moving`, and give the rest."""
        ends = np.array([(span.start - 1, span.stop) for span in spans], np.intp).reshape(-1, 2)
        is_linked = self.likeness[ends] >= self._least
        may_be_frames = is_linked | self._is_edge[ends]
        has_moved = (is_linked & ~np.isin(self.likeness[ends], NO_MOTION)).sum(axis=1) > 0
        unsettled = [spans[at] for at in np.flatnonzero(may_be_frames.sum(axis=1) == 1).tolist()]
        inner = np.flatnonzero(may_be_frames.all(axis=1)).tolist()
        pairs = [(self.images[spans[at].start], self.images[spans[at].stop]) for at in inner]
        for at, (across, *_) in zip(inner, self._links.between(pairs, only_fixed=True), strict=True):
            span = spans[at]
            if across in NO_MOTION and across >= self._least and not has_moved[at]:
                self.likeness[span.start : span.stop] = across
            elif across >= (Likeness.UNRELATED if has_moved[at] else Likeness.SAME):
                moving.append(span)
            else:
                unsettled.append(span)
        return unsettled

    def _places_to_try(self, span: range) -> Iterable[int]:
        if len(span) <= _SHORT_SPAN:
            return span
        greatest = self._greatest_change(span)
        return [greatest if self._is_jump[greatest] else span[len(span) // 2]]

    def _greatest_change(self, span: range) -> int:
        return span[int(self._changes[span.start : span.stop].argmax())]

    def _measure(self, moving: Sequence[range]) -> None:
        """All motions or none: one that stops being known looks like a jolt."""
        if sum(map(len, moving)) <= MOST_MEASURED:
            self._probe(at for span in moving for at in span)
        else:
            self._assume(moving, Likeness.MOVED)
            self.motions[:] = Link(Likeness.MOVED).motion

    def _assume(self, spans: Sequence[range], likeness: Likeness) -> None:
        """Link spans that are too many to decode, if a sample bears that out."""
        places = np.array([at for span in spans for at in span], np.intp)
        sample = np.random.default_rng(0).permutation(places)[:_SAMPLED]
        self._probe(sample.tolist())
        if self.linked[sample].sum() >= 0.9 * len(sample):
            places = places[self.likeness[places] == _UNKNOWN]
            self.likeness[places] = np.where(self._changes[places] > _SURE_JUMP, Likeness.UNRELATED, likeness)


def spans_of(mask: Mask) -> Indices:
    """A row of start and stop for each stretch that is True."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
