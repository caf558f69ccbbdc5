"""The parts that a report for people is made of. `content` describes one, which text, HTML and PDF show."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.tasks.report.figures import Crop, crops

Cell = str | int  # Whole numbers are counts, and stand to the right.
LISTED_ROWS = 1_000
IN_FULL = "The JSON and CSV forms list them all."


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
    def count_columns(self) -> list[bool]:
        return [any(isinstance(cell, int) for cell in cells) for cells in zip(*self.rows, strict=True)]

    def pictures(self, dataset: Dataset, progress: Progress) -> list[list[str]]:
        """Each card's crops, as SVG."""
        made = iter(crops(dataset, [crop for card in self.cards for crop in card.crops], progress))
        return [list(islice(made, len(card.crops))) for card in self.cards]


class Content(NamedTuple):
    title: str
    subtitle: str
    tiles: dict[str, int]
    warnings: list[str]
    sections: list[Section]


def shown(cell: Cell) -> str:
    """Control characters in a name are spelled out, so that they can't act on a terminal or hide text."""
    if isinstance(cell, int):
        return f"{cell:,}"
    return cell if cell.isprintable() else "".join(map(_visible, cell))


def listing(title: str, note: str, head: list[str], rows: Iterable[Sequence[object]], total: int) -> Section:
    if total > LISTED_ROWS:
        note = f"{note} These are {LISTED_ROWS:,} of {total:,}. {IN_FULL}".strip()
    listed = [[c if isinstance(c, int) else str(c) for c in row] for row in islice(rows, LISTED_ROWS)]
    return Section(title, note, head, listed)


def _visible(character: str) -> str:
    if character.isprintable() or character in "\u200c\u200d":  # Joiners are part of Persian and of emoji.
        return character
    return " " if character in "\t\xa0\u3000" else ascii(character)[1:-1]
