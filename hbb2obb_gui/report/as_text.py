"""The report for a terminal."""

import unicodedata
from collections.abc import Iterator

from hbb2obb_gui.report.content import described, progress_line
from hbb2obb_gui.report.gathering import Report
from hbb2obb_gui.report.sections import Section, shown


def text_pieces(report: Report) -> Iterator[str]:
    title, subtitle, tiles, warnings, sections = described(report)
    yield f"{shown(title)}\n{shown(subtitle)}\n"
    yield from (f"Warning: {shown(warning)}\n" for warning in warnings)
    for section in (Section("Totals", "", list(tiles), [list(tiles.values())]), *sections):
        yield from (line + "\n" for line in _lines(section))
    yield f"\n{progress_line(report)}\n"  # The last line is the one that stays in sight.


def _lines(section: Section) -> Iterator[str]:
    yield from ("", section.title, "-" * len(section.title))
    if section.note and not section.cards:  # That is about the pictures.
        yield shown(section.note)
    if not section.rows:
        return
    to_the_right = section.count_columns
    rows = [[shown(cell) for cell in row] for row in (section.head, *section.rows)]
    widths = [max(map(_width, cells)) for cells in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(_padded, row, widths, to_the_right)).rstrip()


def _padded(text: str, width: int, to_the_right: bool) -> str:
    gap = " " * (width - _width(text))
    return gap + text if to_the_right else text + gap


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))
