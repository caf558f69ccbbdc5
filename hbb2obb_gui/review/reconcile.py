"""Join our unsaved edits with what another program did to the same label file."""

from collections import defaultdict
from collections.abc import Container, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.boxes import Box, Boxes, Form, same_shape
from hbb2obb_gui.dataset.labels.interface import Labels
from hbb2obb_gui.errors import InputError, ReviewError
from hbb2obb_gui.geometry import Floats, Size, match_greedily, overlapping_pairs
from hbb2obb_gui.review.document import Document
from hbb2obb_gui.store.changes import LineEdit

_MOVED_IOU = 0.1
_REWRITTEN_IOU = 0.5  # A box written with other digits overlaps far more. This only narrows the search.


class Clash(NamedTuple):
    """A line that both sides changed. None is a deletion."""

    line: int
    before: str
    ours: str | None
    theirs: str | None


class BothChanged(ReviewError):
    def __init__(self, image: str, file: str, clashes: list[Clash]) -> None:
        lines = ", ".join(str(clash.line) for clash in clashes)
        super().__init__(
            f"{file}, line {lines}: changed both here and by another program. "
            "Open the dataset in the window to choose between them."
        )
        self.image, self.file, self.clashes = image, file, clashes


class LabelLine(NamedTuple):
    text: str
    box: Box | None

    def means(self, other: "LabelLine") -> bool:
        """Whether both are the same box, or else the same text."""
        if self.box and other.box:
            return self.box.class_id == other.box.class_id and same_shape(self.box, other.box)
        return self.text.strip() == other.text.strip()


def rebased_edits(
    ours: Document, base: Labels, theirs: Labels, keep_ours: Mapping[Clash, bool]
) -> tuple[list[LineEdit], list[Clash]]:
    """Our edits restated for their file, and the clashes that `keep_ours` doesn't answer."""
    size = ours.size
    changed, added = _net_edits(base, ours.pending)
    old, new = lines_of(base, size), lines_of(theirs, size)
    untouched = _pair_equal(old, new, last=changed)
    theirs_alone = sorted(set(range(len(new))) - set(untouched.values()))
    # A line that both sides changed in the same way is theirs to keep, however far its box went.
    wanted = {at: _line(text, ours) for at, text in changed.items() if text and at not in untouched}
    agreed = _pair_equal(list(wanted.values()), [new[position] for position in theirs_alone])
    altered = {at: theirs_alone[agreed[index]] for index, at in enumerate(wanted) if index in agreed}
    altered |= _pair_overlapping(
        old,
        sorted(set(range(len(old))) - set(untouched) - set(altered)),
        new,
        sorted(set(theirs_alone) - set(altered.values())),
    )
    their_additions = [new[position] for position in sorted(set(theirs_alone) - set(altered.values()))]

    edits, clashes = [], []
    for position, text in changed.items():
        mine = None if text is None else _line(text, ours)
        at = untouched.get(position, altered.get(position))
        # A deletion would take along what they have changed besides the box.
        would_lose_details = (
            mine is None
            and at is not None
            and theirs.has_details
            and _without_spaces(new[at].text) != _without_spaces(old[position].text)
        )
        if position not in untouched or would_lose_details:
            other = None if at is None else new[at]
            if (mine is other) or (mine and other and mine.means(other)):
                continue  # Both did the same.
            clash = Clash(position + 1, old[position].text, text, other and other.text)
            if clash not in keep_ours:
                clashes.append(clash)
            if not keep_ours.get(clash):
                continue
        if at is not None:
            edits.append(
                LineEdit(at, new[at].text, mine and _restated(mine, old[position], new[at], theirs, size))
            )
        elif text is not None:
            added.append(text)
    edits.sort(key=lambda edit: -edit.position)  # From the end, so that positions hold.

    end = len(new) - sum(edit.new is None for edit in edits)
    additions = [_line(text, ours) for text in added]
    added_by_both = _pair_equal(additions, their_additions)
    # A line that comes back by an undo is a hand-drawn one, and keeps its bytes where it can.
    same_form = theirs.units == ours.labels.units and not set(theirs.lines).isdisjoint(
        base.lines[position] for position in base.box_lines
    )
    for index, (text, box) in enumerate(additions):
        if index not in added_by_both:
            line = text if same_form or theirs.has_details or box is None else theirs.new_line(box, size)
            edits.append(LineEdit(end, None, line))
            end += 1
    return edits, clashes


def pair_lines(old: list[LabelLine], new: list[LabelLine]) -> tuple[dict[int, int], dict[int, int]]:
    """New positions by old ones: first of the lines that mean the same, then of the changed boxes."""
    same = _pair_equal(old, new)
    old_left, new_left = set(range(len(old))) - set(same), set(range(len(new))) - set(same.values())
    return same, _pair_overlapping(old, sorted(old_left), new, sorted(new_left))


def _net_edits(base: Labels, edits: tuple[LineEdit, ...]) -> tuple[dict[int, str | None], list[str]]:
    """The base's lines that end up changed or deleted, and the lines that end up added."""
    lines: list[tuple[int | None, str]] = list(enumerate(base.lines))
    deleted: defaultdict[str, list[int]] = defaultdict(list)
    for position, old, new in edits:
        origin = None if old is None else lines.pop(position)[0]
        if old is None and new is not None and deleted[new]:
            origin = deleted[new].pop()  # An undone deletion.
        if new is not None:
            lines.insert(position, (origin, new))
        elif origin is not None and old is not None:
            deleted[old].append(origin)
    now = {origin: text for origin, text in lines if origin is not None}
    changed = {origin: now.get(origin) for origin, text in enumerate(base.lines) if now.get(origin) != text}
    return changed, [text for origin, text in lines if origin is None]


def _without_spaces(text: str) -> str:
    return "".join(text.split())


def _line(text: str, document: Document) -> LabelLine:
    return LabelLine(text, document.labels.box_of(text, document.size))


def lines_of(labels: Labels, size: Size) -> list[LabelLine]:
    boxes = labels.boxes(size)
    by_line = {position: boxes.at(box) for box, position in enumerate(labels.box_lines.tolist())}
    return [LabelLine(text, by_line.get(position)) for position, text in enumerate(labels.lines)]


def _pair_equal(old: list[LabelLine], new: list[LabelLine], last: Container[int] = ()) -> dict[int, int]:
    """Lines that mean what they did, wherever they stand and however they are spelt.

    Of equal old lines, those in `last` are paired last. So if each side deleted one of two, one stays.
    """
    order = sorted(range(len(old)), key=last.__contains__)
    waiting: defaultdict[str, list[int]] = defaultdict(list)
    for position in reversed(range(len(new))):
        waiting[new[position].text.strip()].append(position)
    pairs = {at: same.pop() for at in order if (same := waiting[old[at].text.strip()])}
    free = {position for left in waiting.values() for position in left}
    old_at, old_corners = _boxes(old, [at for at in order if at not in pairs], margin=1)
    new_at, new_corners = _boxes(new, sorted(free), margin=1)
    first, second, overlap = overlapping_pairs(old_corners, new_corners, _REWRITTEN_IOU)
    for pair in np.lexsort((second, -overlap, first)).tolist():
        before, after = old_at[first[pair]], new_at[second[pair]]
        if before not in pairs and after in free and old[before].means(new[after]):
            pairs[before] = after
            free.remove(after)
    return pairs


def _boxes(lines: list[LabelLine], positions: list[int], margin: float = 0) -> tuple[list[int], Floats]:
    """Those of the positions that hold a box, and the corners. A margin gives a box of no area one."""
    boxes = {at: box for at in positions if (box := lines[at].box)}
    return list(boxes), Boxes.of(list(boxes.values())).corners + np.array([-margin, -margin, margin, margin])


def _pair_overlapping(
    old: list[LabelLine], old_left: list[int], new: list[LabelLine], new_left: list[int]
) -> dict[int, int]:
    (old_at, old_corners), (new_at, new_corners) = _boxes(old, old_left), _boxes(new, new_left)
    first, second, _ = match_greedily(old_corners, new_corners, _MOVED_IOU)
    return {old_at[a]: new_at[b] for a, b in zip(first, second, strict=True)}


def _restated(mine: LabelLine, before: LabelLine, other: LabelLine, theirs: Labels, size: Size) -> str:
    """Our line in the form that their file now has."""
    if other.text == before.text or mine.box is None or other.box is None:
        return mine.text
    box, rewritten = mine.box, partial(theirs.changed_line, other.text, size, class_id=mine.box.class_id)
    if same_shape(box, other.box):
        return rewritten()
    with suppress(InputError):
        line = rewritten(outline=box.outline) if box.form is Form.ORIENTED else rewritten(bounds=box.bounds)
        if box.form is other.box.form and (not box.outline or box.outline.oriented or theirs.has_details):
            return line
    # Their line can't take our points. Ours serves as it is, unless they have changed the file's units.
    as_theirs = theirs.box_of(mine.text, size)
    return mine.text if as_theirs and same_shape(as_theirs, box) else theirs.new_line(box, size)
