"""The parts that any report for people is made of. `rendering` shows them as text, HTML or PDF."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.core.words import printable
from hbb2obb_gui.tasks.report.crops import Crop, crop_svgs

Cell = str | int  # Whole numbers are counts, and stand to the right.
LISTED_ROWS = 1_000
IN_FULL = "The JSON and CSV forms list them all."
_AGREES, _DIFFERS = "0, 158, 115", "213, 94, 0"


class Card(NamedTuple):
    crops: Sequence[Crop]  # One, or a before and an after.
    heading: str
    text: str
    image: str


class Section(NamedTuple):
    """HTML and PDF show its cards or its plots, where it has any, in place of its rows."""

    title: str
    note: str = ""
    head: Sequence[str] = ()
    rows: Sequence[Sequence[Cell]] = ()
    is_matrix: bool = False
    cards: Sequence[Card] = ()
    plots: Mapping[str, str] = {}  # SVG, by caption.
    starts_page: bool = False

    @property
    def alignments(self) -> list[str]:
        columns = zip(*self.rows, strict=True)
        return ["right" if any(isinstance(cell, int) for cell in cells) else "left" for cells in columns]

    @property
    def shades(self) -> dict[tuple[int, int], str]:
        """A CSS colour for each count of a matrix, by row and column. The first column holds the names."""
        if not self.is_matrix:
            return {}
        counts = {
            (row, column): cell
            for row, cells in enumerate(self.rows)
            for column, cell in enumerate(cells)
            if isinstance(cell, int) and cell
        }
        shades, highest = {}, max(counts.values(), default=1)
        for (row, column), count in counts.items():
            strength = 0.12 + 0.43 * math.log1p(count) / math.log1p(highest)
            shades[row, column] = f"rgba({_AGREES if row == column - 1 else _DIFFERS}, {strength:.2f})"
        return shades

    def cards_with_pictures(self, progress: Progress) -> list[tuple[Card, list[str]]]:
        svgs = iter(crop_svgs([crop for card in self.cards for crop in card.crops], progress))
        return [(card, list(islice(svgs, len(card.crops)))) for card in self.cards]


class Content(NamedTuple):
    title: str
    sections: Sequence[Section]
    subtitle: str = ""
    tiles: Mapping[str, int] = {}
    warnings: Sequence[str] = ()
    last_line: str = ""  # Only in text: in a terminal, it is the line that stays in sight.


def shown(cell: Cell) -> str:
    return f"{cell:,}" if isinstance(cell, int) else printable(cell)


def listing(title: str, note: str, head: list[str], rows: Iterable[Sequence[object]], total: int) -> Section:
    if total > LISTED_ROWS:
        note = f"{note} These are {LISTED_ROWS:,} of {total:,}. {IN_FULL}".strip()
    listed = [[c if isinstance(c, int) else str(c) for c in row] for row in islice(rows, LISTED_ROWS)]
    return Section(title, note, head, listed)
