"""The report for a terminal."""

import unicodedata
from collections.abc import Iterator

from hbb2obb_gui.index.entries import BINS, EDGES
from hbb2obb_gui.report import sections
from hbb2obb_gui.report.gathering import Report
from hbb2obb_gui.report.sections import Cell, Section, shown

_TOP_FINDINGS = 20
_BAR = 20


def text_pieces(report: Report) -> Iterator[str]:
    yield f"{sections.title(report)}\n{sections.subtitle(report)}\n"
    yield from (f"Warning: {shown(warning)}\n" for warning in report.warnings)
    totals = Section("Totals", "", [*map(str.capitalize, report.totals)], [[*report.totals.values()]])
    parts = (
        sections.progress,
        _top_findings,
        sections.classes_section,
        sections.confusion_section,
        _histograms,
    )
    lists = (sections.images_section, sections.changes_section, sections.problems_section)
    for section in (totals, *(part(report) for part in (*parts, *lists))):
        yield from (line + "\n" for line in _lines(section))
    yield f"\n{sections.progress_line(report)}\n"  # The last line is the one that stays in sight.


def _top_findings(report: Report) -> Section:
    rows = [
        [f"{each.priority:.2f}", each.kind.title, each.subject, each.image, each.reason]
        for each in sections.top_findings(report, _TOP_FINDINGS)
    ]
    note = "" if rows else sections.NOTHING_UNDECIDED
    return Section("Likeliest errors", note, ["Priority", "Kind", "Class", "Image", "Why"], rows)


def _histograms(report: Report) -> Section:
    tally = report.tally
    series = (tally.iou, tally.matched_confidence, tally.extra_confidence)
    rows: list[list[Cell]] = []
    for step in range(BINS):
        if rows or any(counts[step] for counts in series):
            row: list[Cell] = [f"{EDGES[step]:.2f}-{EDGES[step + 1]:.2f}"]
            for counts in series:
                row += [int(counts[step]), "#" * -(-_BAR * int(counts[step]) // max(1, counts.max()))]
            rows.append(row)
    head = ["Range", "IoU", "of matches", "Confidence", "of matches", "Confidence", "of extras"]
    return Section("Histograms", "" if rows else "There is nothing to compare.", head, rows)


def _lines(section: Section) -> Iterator[str]:
    yield from ("", section.title, "-" * len(section.title))
    if section.note:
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
