"""Join our unsaved edits with what another program did to the same label file."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.dataset.labels import LabelFile
from hbb2obb_gui.errors import ReviewError
from hbb2obb_gui.geometry import Floats, Size, match_greedily, to_corners
from hbb2obb_gui.review.document import Document, same_box
from hbb2obb_gui.review.edits import LineEdit

SAME_OBJECT_IOU = 0.1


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


class _Line(NamedTuple):
    text: str
    row: Floats | None

    def means(self, other: "_Line") -> bool:
        return self.text.strip() == other.text.strip() or same_box(self.row, other.row)


def rebased_edits(
    ours: Document, base: LabelFile, theirs: LabelFile, keep_ours: Mapping[Clash, bool]
) -> tuple[list[LineEdit], list[Clash]]:
    """Our edits restated for their file, and the clashes that `keep_ours` doesn't answer."""
    size = ours.size
    changed, added = _net_edits(base, ours.pending)
    old, new = _lines(base, size), _lines(theirs, size)
    untouched = _pair_equal(old, new)
    theirs_alone = sorted(set(range(len(new))) - set(untouched.values()))
    altered = _pair_overlapping(old, sorted(set(range(len(old))) - set(untouched)), new, theirs_alone)
    their_additions = [new[position] for position in theirs_alone if position not in altered.values()]

    edits, clashes = [], []
    for position, text in changed.items():
        mine = None if text is None else _Line(text, ours.labels.row_of(text, size))
        at = untouched.get(position, altered.get(position))
        if position not in untouched:
            other = None if at is None else new[at]
            if (mine is other) or (mine and any(map(mine.means, [other] if other else their_additions))):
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
    scores = dict(
        zip((ours.labels.lines[at] for at in ours.labels.box_lines), ours.labels.scores, strict=True)
    )
    for text in added:
        mine = _Line(text, ours.labels.row_of(text, size))
        if not any(map(mine.means, their_additions)):
            score = float(np.nan_to_num(scores.get(text, 1.0), nan=1.0))
            edits.append(
                LineEdit(end, None, text if mine.row is None else theirs.new_line(mine.row, size, score))
            )
            end += 1
    return edits, clashes


def _net_edits(base: LabelFile, edits: tuple[LineEdit, ...]) -> tuple[dict[int, str | None], list[str]]:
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


def _lines(labels: LabelFile, size: Size) -> list[_Line]:
    rows = dict(zip(labels.box_lines.tolist(), labels.rows(size), strict=True))
    return [_Line(text, rows.get(position)) for position, text in enumerate(labels.lines)]


def _pair_equal(old: list[_Line], new: list[_Line]) -> dict[int, int]:
    """Lines that mean what they did, wherever they stand and however they are spelt."""
    waiting: defaultdict[str, list[int]] = defaultdict(list)
    for position in reversed(range(len(new))):
        waiting[new[position].text.strip()].append(position)
    pairs = {
        at: waiting[line.text.strip()].pop() for at, line in enumerate(old) if waiting[line.text.strip()]
    }
    old_left = [position for position in range(len(old)) if position not in pairs]
    near = _pair_overlapping(old, old_left, new, [position for left in waiting.values() for position in left])
    return pairs | {a: b for a, b in near.items() if old[a].means(new[b])}


def _pair_overlapping(
    old: list[_Line], old_left: list[int], new: list[_Line], new_left: list[int]
) -> dict[int, int]:
    def boxes(lines: list[_Line], positions: list[int]) -> tuple[list[int], Floats]:
        rows = {at: row[1:5] for at in positions if (row := lines[at].row) is not None}
        return list(rows), to_corners(np.reshape(list(rows.values()), (-1, 4)))

    (old_at, old_corners), (new_at, new_corners) = boxes(old, old_left), boxes(new, new_left)
    first, second, _ = match_greedily(old_corners, new_corners, SAME_OBJECT_IOU)
    return {old_at[a]: new_at[b] for a, b in zip(first, second, strict=True)}


def _restated(mine: _Line, before: _Line, other: _Line, theirs: LabelFile, size: Size) -> str:
    """Our line in the form that their file now has."""
    if other.text == before.text or mine.row is None or other.row is None:
        return mine.text
    moved = not same_box(mine.row[1:], other.row[1:])
    return theirs.changed_line(
        other.text, size, class_id=int(mine.row[0]), box=mine.row[1:] if moved else None
    )
