"""The report as one HTML file, which runs no script and fetches nothing."""

import math
from collections.abc import Iterator
from html import escape
from importlib import resources

from hbb2obb_gui import __version__
from hbb2obb_gui.findings.colours import LOOKS
from hbb2obb_gui.paths import APP_NAME
from hbb2obb_gui.progress import Progress
from hbb2obb_gui.report import figures, sections
from hbb2obb_gui.report.gathering import MOST_CROPS, Report
from hbb2obb_gui.report.sections import Cell, Section, shown

_AGREES, _DIFFERS = (0, 158, 115), (213, 94, 0)
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_ANCHORS = ("Progress", "Findings", "Histograms", "Classes", "Confusion", "Images", "Changes", "Problems")


def markup(cell: Cell) -> str:
    return escape(shown(cell))


def heat(section: Section, row: int, column: int) -> tuple[tuple[int, int, int], float]:
    """A cell's shade, and its strength from 0 to 1. Only a matrix has any."""
    cell = section.rows[row][column]
    if not section.is_matrix or not isinstance(cell, int) or not cell:
        return _AGREES, 0.0
    most = max(each for cells in section.rows for each in cells if isinstance(each, int))
    return _AGREES if row == column - 1 else _DIFFERS, 0.12 + 0.43 * math.log1p(cell) / math.log1p(most)


def html_pieces(report: Report, progress: Progress) -> Iterator[str]:
    title, done = escape(sections.title(report)), report.progress
    style = (resources.files(__package__) / "report.css").read_text("utf-8")
    links = "".join(f'<a href="#{name.lower()}">{name}</a>' for name in _ANCHORS)
    tiles = "".join(f"<div><dt>{k.capitalize()}</dt><dd>{v:,}</dd></div>" for k, v in report.totals.items())
    yield (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title}</title>\n<style>\n{style}</style>\n</head>\n<body>\n"
        f'<header><h1>{title}</h1><p class="note">{escape(sections.subtitle(report))}</p></header>\n'
        f"<nav>{links}</nav>\n<main>\n"
    )
    yield from (f'<p class="warning">{markup(warning)}</p>\n' for warning in report.warnings)
    yield f'<dl class="totals">{tiles}</dl>\n'
    share = done["decided"] / done["findings"] if done["findings"] else 1
    bar = f'<div class="bar"><div style="width:{share:.1%}"></div></div>'
    yield from _section("progress", sections.progress(report), bar)
    yield from _findings(report, progress)
    plots = "".join(
        f"<figure><figcaption>{caption}</figcaption>{svg}</figure>"
        for caption, svg in figures.plots(report).items()
    )
    yield from _section("histograms", Section("Histograms"), f'<div class="plots">{plots}</div>')
    for part in (
        sections.classes_section,
        sections.confusion_section,
        sections.images_section,
        sections.changes_section,
        sections.problems_section,
    ):
        yield from _section(part.__name__.removesuffix("_section"), part(report))
    yield f'</main>\n<footer class="note">{APP_NAME} {__version__}</footer>\n</body>\n</html>\n'


def _findings(report: Report, progress: Progress) -> Iterator[str]:
    top = sections.top_findings(report, MOST_CROPS)
    cards = "\n".join(
        f'<figure>{svg}<figcaption><p class="kind"><i style="background:{LOOKS[each.kind][0]}"></i>'
        f"<b>{each.kind.title}</b><span>{escape(each.chance)}</span></p>"
        f'<p>{markup(each.subject)}</p><p class="note">{markup(each.reason)}</p>'
        f'<p class="file">{markup(each.image)}</p></figcaption></figure>'
        for each, svg in zip(top, figures.crops(report, top, progress), strict=True)
    )
    heading = Section("Likeliest errors", figures.CROP_KEY if top else sections.NOTHING_UNDECIDED)
    yield from _section("findings", heading, f'<div class="crops">{cards}</div>')


def _section(anchor: str, section: Section, more: str = "") -> Iterator[str]:
    note = f'<p class="note">{markup(section.note)}</p>' if section.note else ""
    yield f'<section id="{anchor}"><h2>{section.title}</h2>{note}{more}\n'
    if section.rows:
        aligned = ["" if not counts else ' class="count"' for counts in section.count_columns]
        head = "".join(f"<th{a}>{markup(name)}</th>" for a, name in zip(aligned, section.head, strict=True))
        yield f'<div class="table" tabindex="0"><table><thead><tr>{head}</tr></thead><tbody>\n'
        for number, row in enumerate(section.rows):
            yield f"<tr>{''.join(_cell(section, number, at, aligned[at]) for at in range(len(row)))}</tr>\n"
        yield "</tbody></table></div>\n"
    yield "</section>\n"


def _cell(section: Section, row: int, column: int, attributes: str) -> str:
    cell = section.rows[row][column]
    (red, green, blue), strength = heat(section, row, column)
    if strength:
        attributes += f' style="background:rgb({red} {green} {blue} / {strength:.2f})"'
    elif cell == 0:
        attributes = ' class="count zero"'
    return f"<td{attributes}>{markup(cell)}</td>"
