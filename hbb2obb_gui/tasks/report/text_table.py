"""Rows as aligned lines for a terminal."""

import unicodedata
from collections.abc import Iterator, Sequence

from hbb2obb_gui.tasks.report.sections import Cell, shown


def table_lines(rows: Sequence[Sequence[Cell]]) -> Iterator[str]:
    """A column that holds a count stands to the right."""
    columns = [_padded(cells) for cells in zip(*rows, strict=True)]
    return ("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _padded(column: Sequence[Cell]) -> list[str]:
    texts, to_the_right = list(map(shown, column)), any(isinstance(cell, int) for cell in column)
    widths = list(map(_width, texts))
    widest = max(widths)
    gaps = (" " * (widest - width) for width in widths)
    return [gap + text if to_the_right else text + gap for text, gap in zip(texts, gaps, strict=True)]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))
