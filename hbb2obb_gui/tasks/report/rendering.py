"""Any report's content as text for a terminal, as CSV, or as HTML for a browser or for the PDF writer."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import SimpleNamespace

from hbb2obb_gui import __version__
from hbb2obb_gui.core.paths import APP_NAME
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.formats.csv_table.cells import is_formula
from hbb2obb_gui.tasks.report.sections import Cell, Content, Section, shown


def text_table(rows: Sequence[Sequence[Cell]]) -> str:
    """A column that holds a count stands to the right."""
    from tabulate import tabulate

    cells = [[shown(cell) for cell in row] for row in rows]
    return tabulate(
        cells, tablefmt="plain", colalign=Section("", rows=rows).alignments, disable_numparse=True
    )


def text_pieces(content: Content) -> Iterator[str]:
    yield from (f"{shown(line)}\n" for line in (content.title, content.subtitle) if line)
    yield from (f"Warning: {shown(warning)}\n" for warning in content.warnings)
    sections = list(content.sections)
    if content.tiles:
        sections.insert(0, Section("Totals", "", list(content.tiles), [list(content.tiles.values())]))
    for section in sections:
        yield f"\n{shown(section.title)}\n{'-' * len(section.title)}\n"
        if section.note:
            yield f"{shown(section.note)}\n"
        if section.rows:
            yield text_table([section.head, *section.rows] if section.head else section.rows) + "\n"
    if content.last_line:
        yield f"\n{shown(content.last_line)}\n"


def html_pieces(
    content: Content, progress: Progress, add_image: Callable[[str, int], str] | None = None
) -> Iterator[str]:
    """One file, which runs no script and fetches nothing.

    With `add_image`, it is in Qt's subset of HTML instead, which has no SVG. That function takes an SVG and a
    width in pixels, and gives the name of its picture.
    """
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hbb2obb_gui.tasks.report", ""),
        autoescape=True,
        finalize=lambda value: value if hasattr(value, "__html__") else shown(value),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").generate(
        content=content,
        progress=progress,
        qt=add_image is not None,
        add_image=add_image,
        program=f"{APP_NAME} {__version__}",
    )


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """The rows as CSV that is safe in a spreadsheet, each ended by a line feed. None is an empty cell."""
    lines: list[str] = []
    # Only its default CRLF makes the writer quote a lone CR.
    writer = csv.writer(SimpleNamespace(write=lines.append))
    writer.writerows(map(_safe_cell, row) for row in rows)
    return "".join(line.removesuffix("\r\n") + "\n" for line in lines)


def _safe_cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading quote. Numbers stay numbers."""
    if isinstance(value, str) and is_formula(value):
        return "'" + value
    return value
