"""The report as one HTML file, which runs no script and fetches nothing."""

import math
from collections.abc import Iterator
from html import escape
from importlib import resources

from hbb2obb_gui import __version__
from hbb2obb_gui.core.paths import APP_NAME
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.tasks.report.content import described
from hbb2obb_gui.tasks.report.gathering import Report
from hbb2obb_gui.tasks.report.sections import Cell, Section, shown

_AGREES, _DIFFERS = (0, 158, 115), (213, 94, 0)
_LONG_TEXT = 24  # Only a cell with more characters may wrap, or a narrow window would break short words.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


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
    title, subtitle, totals, warnings, sections = described(report)
    style = (resources.files(__package__) / "report.css").read_text("utf-8")
    links = "".join(f'<a href="#{_anchor(each)}">{each.title}</a>' for each in sections)
    tiles = "".join(f"<div><dt>{name}</dt><dd>{count:,}</dd></div>" for name, count in totals.items())
    yield (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{markup(title)}</title>\n<style>\n{style}</style>\n</head>\n<body>\n"
        f'<header><h1>{markup(title)}</h1><p class="note">{markup(subtitle)}</p></header>\n'
        f"<nav>{links}</nav>\n<main>\n"
    )
    yield from (f'<p class="warning">{markup(warning)}</p>\n' for warning in warnings)
    yield f'<dl class="totals">{tiles}</dl>\n'
    for section in sections:
        yield from _section(section, section.pictures(report.dataset, progress))
    yield f'</main>\n<footer class="note">{APP_NAME} {__version__}</footer>\n</body>\n</html>\n'


def _anchor(section: Section) -> str:
    return section.title.lower().replace(" ", "-")


def _section(section: Section, pictures: list[list[str]]) -> Iterator[str]:
    note = f"<p>{markup(section.note)}</p>" if section.note else ""
    page = ' class="page"' * section.starts_page
    yield f'<section id="{_anchor(section)}"{page}><h2>{section.title}</h2>{note}\n'
    if section.cards:
        yield f'<div class="crops{" pairs" * (len(pictures[0]) > 1)}">'
        for card, svgs in zip(section.cards, pictures, strict=True):
            yield (
                f"<figure><div>{''.join(svgs)}</div><figcaption><p><b>{markup(card.heading)}</b></p>"
                f'<p class="note">{markup(card.text)}</p>'
                f'<p class="file">{markup(card.image)}</p></figcaption></figure>\n'
            )
        yield "</div>\n"
    elif section.plots:
        plots = (
            f"<figure><figcaption>{caption}</figcaption>{svg}</figure>"
            for caption, svg in section.plots.items()
        )
        yield f'<div class="plots">{"".join(plots)}</div>\n'
    elif section.rows:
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
    elif isinstance(cell, str) and len(cell) > _LONG_TEXT:
        attributes = ' class="long"'
    return f"<td{attributes}>{markup(cell)}</td>"
