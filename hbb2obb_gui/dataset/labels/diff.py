"""The one diff of two versions of an image's labels: which object became which.

`objects.differences` then tells in which fields a pair differs.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from hbb2obb_gui.core.boxes import Box, Boxes, same_place
from hbb2obb_gui.core.geometry import Floats, at_least_a_pixel, iou, overlapping_pairs
from hbb2obb_gui.dataset.labels.objects import (
    CLASS,
    Key,
    LabelObject,
    Role,
    differences,
    is_in_place,
    real_differences,
    shape_keys,
)

SAME_OBJECT = 0.3  # From this IoU of their bounds on, a changed box is taken for the one it was.
PERHAPS_SAME_OBJECT = 0.1  # From here on it may be, and a merge asks before it relies on that.
_RESPELT = 0.5  # A box written with other digits overlaps itself far more. This only narrows the search.


class LineEdit(NamedTuple):
    """Line `position` (from 0) goes from `old` to `new`; None on one side is an insertion or a deletion."""

    position: int
    old: str | None
    new: str | None


class Step(NamedTuple):
    """A `LineEdit`, with its lines read."""

    position: int
    old: LabelObject | None
    new: LabelObject | None


class Pair(Struct, eq=False):
    """One object, by its positions in the two versions. It was added if `old` is None."""

    old: int | None
    new: int | None
    steps: list[int] = []  # Those that touched it, by their positions.
    is_doubtful: bool = False  # No step explains its move, and it may be another object.


def diff(old: Sequence[LabelObject], new: Sequence[LabelObject], steps: Sequence[Step] = ()) -> list[Pair]:
    """A pair for each object: the old ones in their order, and then the others.

    `steps` are the edits known to have been made to `old`. They tell a box that went far from one that was
    deleted and drawn anew. What they don't explain is another program's doing, and is guessed.
    """
    replay = _Replay(old, steps)
    pairs, ends, deleted = replay.pairs, replay.ends, replay.deleted

    def find_partners(of_deleted: bool, least_iou: float | None) -> None:
        known = {at: pair.new for at, pair in enumerate(pairs) if pair.new is not None}
        wanted = [
            ends[pair] if at in known or (pair in deleted) == of_deleted else None
            for at, pair in enumerate(pairs)
        ]
        for at, partner in match_objects(wanted, new, least_iou, known=known).items():
            pairs[at].new = partner

    find_partners(False, None)
    # Say that another program nudged a box, and a step then edited it. The replay has made two objects of it:
    # the box before the nudge, which has found no partner, and the unknown one that the step met.
    lost = [pair for pair in pairs if pair.new is None and pair not in deleted]
    for later, first_seen in replay.unknown.items():
        earlier = [pair for pair in lost if max(pair.steps, default=-1) < later.steps[0]]
        for at in match_objects([first_seen], [ends[each] for each in earlier], SAME_OBJECT).values():
            later.old, later.steps = earlier[at].old, earlier[at].steps + later.steps
            lost.remove(earlier[at])
            pairs.remove(later)
            pairs[pairs.index(earlier[at])] = later
    find_partners(True, None)  # Another program has put them back.
    taken = {pair.new for pair in pairs}
    moved = [each for at, each in enumerate(new) if at not in taken]
    find_partners(False, PERHAPS_SAME_OBJECT)
    for pair in pairs:
        if pair.new is not None and pair.new not in taken:
            pair.is_doubtful = may_be_another(ends[pair], new[pair.new], moved)
    taken = {pair.new for pair in pairs}
    return [*pairs, *(Pair(None, at) for at in range(len(new)) if at not in taken)]


def may_be_another(before: LabelObject, partner: LabelObject, moved: Iterable[LabelObject]) -> bool:
    """Whether a match is too unsure to join fields by: it went far, or another `moved` box fits as well."""
    if not (before.box and partner.box) or is_in_place(before, partner):
        return False
    if overlap_of(before, partner) < SAME_OBJECT:
        return True
    rivals = [each for each in moved if each.box and each is not partner]
    bounds = np.reshape([each.box.bounds for each in rivals if each.box], (-1, 4))
    near = compress(rivals, iou(at_least_a_pixel(bounds), at_least_a_pixel(before.box.bounds)) >= SAME_OBJECT)
    return any(_other_differences(before, each) <= _other_differences(before, partner) for each in near)


def match_objects(
    before: Sequence[LabelObject | None],
    after: Sequence[LabelObject | None],
    least_iou: float | None = PERHAPS_SAME_OBJECT,
    *,
    known: Mapping[int, int] = {},
    last: Container[int] = (),
    by_ids: bool = True,
) -> dict[int, int]:
    """New positions by old ones, found from the surest match to the least sure, besides the `known` ones.

    With no `least_iou`, a box must be where it was. Of equal old objects, those in `last` are matched last.
    Without `by_ids`, an id matches only what has no class. None stands for an object not to be matched.
    """
    old, new = ({at: each for at, each in enumerate(side) if each} for side in (before, after))
    matches = dict(known)
    old_left = sorted((at for at in old if at not in known), key=last.__contains__)
    new_left = sorted(new.keys() - known.values())

    def take(pairs: Iterable[tuple[int, int]], test: Callable[[LabelObject, LabelObject], bool]) -> None:
        free = set(new_left)
        for a, b in pairs:
            if a not in matches and b in free and test(old[a], new[b]):
                matches[a] = b
                free.remove(b)
        old_left[:] = [at for at in old_left if at not in matches]
        new_left[:] = [at for at in new_left if at in free]

    def with_boxes() -> tuple[list[int], Floats, list[int], Floats]:
        return *_bounds(old, old_left), *_bounds(new, new_left)

    same_lines = defaultdict(list)
    for at in reversed(new_left):
        same_lines[new[at].line].append(at)
    take(
        ((at, same_lines[line].pop()) for at in old_left if (line := old[at].line) and same_lines[line]),
        lambda a, b: True,
    )
    if not (old_left and new_left):
        return matches

    old_at, old_bounds, new_at, new_bounds = with_boxes()
    first, second, _ = overlapping_pairs(at_least_a_pixel(old_bounds), at_least_a_pixel(new_bounds), _RESPELT)
    order = np.lexsort((second, first))
    order = order[same_place(old_bounds[first[order]], new_bounds[second[order]])]
    in_place = [(old_at[a], new_at[b]) for a, b in zip(first[order], second[order], strict=True)]
    take(in_place, lambda a, b: not real_differences(a, b))
    take(in_place, lambda a, b: is_in_place(a, b) and a.fields[CLASS] == b.fields[CLASS])
    take(in_place, is_in_place)
    boxless = [at for at in new_left if not new[at].box]
    for a in [at for at in old_left if not old[at].box]:
        if (b := next((at for at in boxless if not differences(old[a], new[at])), None)) is not None:
            matches[a] = b
            for left, at in ((boxless, b), (new_left, b), (old_left, a)):
                left.remove(at)
    if least_iou is None:
        return matches

    old_at, old_bounds, new_at, new_bounds = with_boxes()
    first, second, overlap = overlapping_pairs(
        at_least_a_pixel(old_bounds), at_least_a_pixel(new_bounds), least_iou
    )
    order = np.lexsort((second, first, -overlap))
    near = [(old_at[a], new_at[b]) for a, b in zip(first[order], second[order], strict=True)]
    # Neighbours that have both moved may each overlap the other's old place more than their own.
    take(near, lambda a, b: bool(a.line) and not _other_differences(a, b))
    take(near, lambda a, b: True)
    if not (old_left and new_left):
        return matches

    # An id is only a hint: tools renumber all of them, and give a deleted object's to a new one.
    by_ids = by_ids and all(_id(old[a]) == _id(new[b]) for a, b in matches.items() if a in old)
    ours, theirs = _by_id({at: old[at] for at in old_left}), _by_id({at: new[at] for at in new_left})
    take(
        ((at, theirs[key]) for key, at in ours.items() if key in theirs),
        lambda a, b: CLASS not in differences(a, b) and (by_ids or CLASS not in a.fields),
    )
    return matches


def match_boxes(
    old: Iterable[Box | None],
    new: Iterable[Box | None],
    least_iou: float | None = SAME_OBJECT,
    *,
    known: Mapping[int, int] = {},
) -> dict[int, int]:
    """As `match_objects`, for boxes that have no lines."""
    before, after = ([box and LabelObject.of_box(box) for box in side] for side in (old, new))
    return match_objects(before, after, least_iou, known=known)


def edits_between(old: Sequence[LabelObject], new: Sequence[LabelObject]) -> tuple[LineEdit, ...]:
    """The edits that give the new lines to the letter. An object that keeps its turn is one edit at most."""
    origins = {after: before for before, after in match_objects(old, new).items()}
    order = [origins.get(at, -1) for at in range(len(new))]
    staying = _longest_rising(at for at in order if at >= 0)
    edits = [LineEdit(at, old[at].line, None) for at in reversed(range(len(old))) if at not in staying]
    for at, (origin, each) in enumerate(zip(order, new, strict=True)):
        line = old[origin].line if origin in staying else None
        if line != each.line:
            edits.append(LineEdit(at, line, each.line))
    return tuple(edits)


def replayed(lines: Sequence[str], edits: Iterable[LineEdit]) -> list[str]:
    result = list(lines)
    for position, old, new in edits:
        result[position : position + (old is not None)] = [] if new is None else [new]
    return result


def overlap_of(a: LabelObject, b: LabelObject) -> float:
    if not (a.box and b.box) or not iou(at_least_a_pixel(a.box.bounds), at_least_a_pixel(b.box.bounds)):
        return 0.0
    return 1.0 if is_in_place(a, b) else float(Boxes.of([a.box]).iou(Boxes.of([b.box]))[0])


class _Replay:
    """Follows each object through the steps."""

    def __init__(self, old: Sequence[LabelObject], steps: Sequence[Step]) -> None:
        self.pairs = [Pair(at, None) for at in range(len(old))]
        self.ends = dict(zip(self.pairs, old, strict=True))  # What each object last was.
        self.unknown: dict[Pair, LabelObject] = {}  # Those that `old` lacks, as a step first met them.
        self.deleted: set[Pair] = set()
        self._lines = list(self.pairs)
        self._bounds = np.full((len(old) + len(steps), 4), np.nan)  # Of `ends`, in the order of `pairs`.
        self._rows = {pair: at for at, pair in enumerate(self.pairs)}
        for pair, each in self.ends.items():
            self._become(pair, each)
        for number, step in enumerate(steps):
            self._take(step).steps.append(number)

    def _take(self, step: Step) -> Pair:
        position, before, after = step
        subject = before or after
        assert subject
        # An undone deletion is the object that it was, so an insertion is looked for among the deleted.
        pair = self._find(subject, position, is_deleted=not before)
        is_listed = bool(pair and before)
        if pair is None:
            self.pairs.append(pair := Pair(None, None))
            self._rows[pair] = len(self._rows)
            if before:
                self.unknown[pair] = before
        if not after:
            self.deleted.add(pair)
            if is_listed:
                self._lines.remove(pair)
        elif not is_listed:
            self.deleted.discard(pair)
            self._lines.insert(position, pair)
        self._become(pair, after or subject)
        return pair

    def _become(self, pair: Pair, now: LabelObject) -> None:
        self.ends[pair] = now
        self._bounds[self._rows[pair]] = now.box.bounds if now.box else np.nan

    def _find(self, wanted: LabelObject, position: int, is_deleted: bool) -> Pair | None:
        if not is_deleted and position < len(self._lines) and self.ends[self._lines[position]] == wanted:
            return self._lines[position]
        if is_deleted and not self.deleted:
            return None
        bounds = self._bounds[: len(self.pairs)]
        is_near = same_place(bounds, wanted.box.bounds) if wanted.box else np.isnan(bounds[:, 0])
        near = [
            pair for at in np.flatnonzero(is_near) if ((pair := self.pairs[at]) in self.deleted) == is_deleted
        ]
        found = match_objects([wanted], [self.ends[pair] for pair in near], None)
        return near[found[0]] if found else None


def _longest_rising(positions: Iterable[int]) -> set[int]:
    """The most of these distinct positions that are in order. difflib would take quadratic time."""
    ends: list[int] = []  # Per length, the lowest position at which a run of that length ends.
    previous: dict[int, int | None] = {}
    for position in positions:
        length = bisect_left(ends, position)
        previous[position] = ends[length - 1] if length else None
        ends[length : length + 1] = [position]
    run, last = set(), ends[-1] if ends else None
    while last is not None:
        run.add(last)
        last = previous[last]
    return run


def _other_differences(a: LabelObject, b: LabelObject) -> set[Key]:
    """Those that a move doesn't explain."""
    return real_differences(a, b) - shape_keys(a, b)


def _bounds(objects: Mapping[int, LabelObject], positions: list[int]) -> tuple[list[int], Floats]:
    """Those of the positions that hold a box, and its bounds."""
    bounds = {at: box.bounds for at in positions if (box := objects[at].box)}
    return list(bounds), np.reshape(list(bounds.values()), (-1, 4)).astype(np.float64)


def _id(each: LabelObject) -> Hashable:
    return tuple(str(each.fields[key].value) for key in sorted(each.keys_of(Role.ID), key=str))


def _by_id(objects: Mapping[int, LabelObject]) -> dict[Hashable, int]:
    """Those that have an id, and share it with no other."""
    ids = {at: _id(each) for at, each in objects.items()}
    counts = Counter(ids.values())
    return {its_id: at for at, its_id in ids.items() if its_id and counts[its_id] == 1}
