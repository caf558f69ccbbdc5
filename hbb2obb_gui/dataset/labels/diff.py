"""The one diff of two versions of an image's labels: which object became which.

`objects.differences` then tells in which fields a pair differs.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.boxes import Box, Boxes, same_place
from hbb2obb_gui.dataset.labels.objects import (
    CLASS,
    LabelObject,
    Role,
    differences,
    is_in_place,
    real_differences,
)
from hbb2obb_gui.geometry import Floats, iou, match_greedily, overlapping_pairs, solid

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


@dataclass(eq=False)
class Pair:
    """One object, by its positions in the two versions. It was added if `old` is None."""

    old: int | None
    new: int | None
    steps: list[int] = field(default_factory=list)  # Those that touched it, by their positions.


def diff(old: Sequence[LabelObject], new: Sequence[LabelObject], steps: Sequence[Step] = ()) -> list[Pair]:
    """A pair for each object: the old ones in their order, and then the others.

    `steps` are the edits known to have been made to `old`. They tell a box that went far from one that was
    deleted and drawn anew. What they don't explain is another program's doing, and is guessed.
    """
    pairs, ends, starts = _replay(old, steps)
    deleted = {pair for pair in pairs if pair.steps and not steps[pair.steps[-1]].new}

    def find_partners(of_deleted: bool, least_iou: float | None) -> None:
        known = {at: pair.new for at, pair in enumerate(pairs) if pair.new is not None}
        wanted = [
            ends[pair] if at in known or (pair in deleted) == of_deleted else None
            for at, pair in enumerate(pairs)
        ]
        for at, partner in match_objects(wanted, new, least_iou, known=known).items():
            pairs[at].new = partner

    find_partners(False, None)
    # A step may have met a box that another program had moved. It is then one of those without a partner.
    for late, start in starts.items():
        lost = [
            pair
            for pair in pairs
            if pair.new is None and pair not in deleted and max(pair.steps, default=-1) < late.steps[0]
        ]
        for at in match_objects([start], [ends[each] for each in lost], SAME_OBJECT).values():
            late.old, late.steps = lost[at].old, lost[at].steps + late.steps
            pairs.remove(late)
            pairs[pairs.index(lost[at])] = late
    find_partners(True, None)  # Another program has put them back.
    find_partners(False, PERHAPS_SAME_OBJECT)
    taken = {pair.new for pair in pairs}
    return [*pairs, *(Pair(None, at) for at in range(len(new)) if at not in taken)]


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
    first, second, _ = overlapping_pairs(solid(old_bounds), solid(new_bounds), _RESPELT)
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
    first, second, _ = match_greedily(solid(old_bounds), solid(new_bounds), least_iou)
    take(((old_at[a], new_at[b]) for a, b in zip(first, second, strict=True)), lambda a, b: True)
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
    blocks = SequenceMatcher(None, range(len(old)), order, autojunk=False).get_matching_blocks()
    staying = {at for start, _, size in blocks for at in range(start, start + size)}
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
    if not (a.box and b.box) or not iou(solid(a.box.bounds), solid(b.box.bounds)):
        return 0.0
    return 1.0 if is_in_place(a, b) else float(Boxes.of([a.box]).iou(Boxes.of([b.box]))[0])


def _replay(
    old: Sequence[LabelObject], steps: Sequence[Step]
) -> tuple[list[Pair], dict[Pair, LabelObject], dict[Pair, LabelObject]]:
    """Each object's pair; what it last was; and, for one that a step found unknown, what it first was."""
    pairs = [Pair(at, None) for at in range(len(old))]
    ends, starts = dict(zip(pairs, old, strict=True)), dict[Pair, LabelObject]()
    lines, deleted = list(pairs), list[Pair]()
    for number, (position, before, after) in enumerate(steps):
        pair = None
        if before and 0 <= position < len(lines) and ends[lines[position]] == before:
            pair = lines[position]
        elif before:
            pair = next((lines[at] for at in _find(before, [ends[each] for each in lines])), None)
        elif after:  # An undone deletion is the object that it was.
            pair = next((deleted.pop(at) for at in _find(after, [ends[each] for each in deleted])), None)
        is_listed = bool(pair and before)
        if pair is None:
            pairs.append(pair := Pair(None, None))
            if before:
                starts[pair] = before
        if after and not is_listed:
            lines.insert(position, pair)
        elif not after:
            deleted.insert(0, pair)
            if is_listed:
                lines.remove(pair)
        last = after or before
        assert last
        ends[pair] = last
        pair.steps.append(number)
    return pairs, ends, starts


def _find(wanted: LabelObject, among: Sequence[LabelObject]) -> Iterable[int]:
    return match_objects([wanted], among, None).values()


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
