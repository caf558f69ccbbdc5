"""The report for a terminal."""

from collections.abc import Iterator

from hbb2obb_gui.tasks.report.content import described, progress_line
from hbb2obb_gui.tasks.report.gathering import Report
from hbb2obb_gui.tasks.report.sections import Section, shown
from hbb2obb_gui.tasks.report.text_table import table_lines


def text_pieces(report: Report) -> Iterator[str]:
    title, subtitle, tiles, warnings, sections = described(report, pictures=False)
    yield f"{shown(title)}\n{shown(subtitle)}\n"
    yield from (f"Warning: {shown(warning)}\n" for warning in warnings)
    for section in (Section("Totals", "", list(tiles), [list(tiles.values())]), *sections):
        yield from (line + "\n" for line in _lines(section))
    yield f"\n{progress_line(report)}\n"  # The last line is the one that stays in sight.


def _lines(section: Section) -> Iterator[str]:
    yield from ("", section.title, "-" * len(section.title))
    if section.note:
        yield shown(section.note)
    if section.rows:
        yield from table_lines([section.head, *section.rows])
