"""The report as a PDF. Qt lays out only a little of HTML, so this is all tables."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from hbb2obb_gui.progress import Progress
from hbb2obb_gui.report import figures, sections
from hbb2obb_gui.report.as_html import heat, markup
from hbb2obb_gui.report.gathering import Report
from hbb2obb_gui.report.sections import Section
from hbb2obb_gui.ui.pdf.writer import TEXT_WIDTH, ensure_application, write_pdf

_TOP_FINDINGS = 32
_CROPS_IN_A_ROW = 4
_CROP_ROWS_ON_A_PAGE = 4
_ROWS_IN_A_TABLE = 500  # Qt's time to lay out a table grows faster than its length.
_NEW_PAGE = ' style="page-break-before: always"'
_STYLE = """<style>
h1 { margin-bottom: 2px; } h3 { margin-top: 18px; margin-bottom: 4px; }
p { margin-top: 0; margin-bottom: 6px; font-size: 9pt; } .note { color: #5d6775; }
td { font-size: 7.5pt; } th { font-size: 6.5pt; font-weight: normal; color: #5d6775; }
</style>"""


def write_report_pdf(report: Report, path: Path, progress: Progress) -> None:
    ensure_application()
    pictures: dict[str, QImage] = {}
    tiles = "".join(
        f'<td width="16%" bgcolor="#f1f3f5"><span class="note">{name.capitalize()}</span><br>'
        f'<b style="font-size: 13pt">{count:,}</b></td>'
        for name, count in report.totals.items()
    )
    plots = "".join(
        f"<td><b>{caption}</b><br>{_picture(svg, TEXT_WIDTH // 3 - 4, 3, pictures)}</td>"
        for caption, svg in figures.plots(report).items()
    )
    parts = [
        f"{_STYLE}<h1>{markup(sections.title(report))}</h1>",
        f'<p class="note">{markup(sections.subtitle(report))}</p>',
        *(f'<p style="background-color: #fdf0cd">{markup(warning)}</p>' for warning in report.warnings),
        f'<table width="100%" cellspacing="3" cellpadding="6"><tr>{tiles}</tr></table>',
        *_section(sections.progress(report)),
        f'<h3>Histograms</h3><table width="100%" cellspacing="0"><tr>{plots}</tr></table>',
        *_section(sections.classes_section(report)),
        *_section(sections.confusion_section(report)),
        *_findings(report, pictures, progress),
        *_section(sections.images_section(report), _NEW_PAGE),
        *_section(sections.changes_section(report)),
        *_section(sections.problems_section(report)),
    ]
    progress("Laying out the pages")
    write_pdf(path, "".join(parts), pictures, sections.title(report))


def _findings(report: Report, pictures: dict[str, QImage], progress: Progress) -> Iterator[str]:
    top = sections.top_findings(report, _TOP_FINDINGS)
    side = TEXT_WIDTH // _CROPS_IN_A_ROW - 32
    cards = [
        f'<td width="25%" style="font-size: 6.5pt">{_picture(svg, side, 2, pictures)}<br>'
        f"<b>{each.kind.title}, {markup(each.chance)}:</b> "
        f"{markup(each.subject)}<br>{markup(each.reason)}<br>"
        f'<span class="note">{markup(_shortened(each.image))}</span></td>'
        for each, svg in zip(top, figures.crops(report, top, progress), strict=True)
    ]
    cards += ['<td width="25%"></td>'] * (-len(cards) % _CROPS_IN_A_ROW)
    rows = [f"<tr>{''.join(row)}</tr>" for row in _batches(cards, _CROPS_IN_A_ROW)]
    heading = Section("Likeliest errors", figures.CROP_KEY if top else sections.NOTHING_UNDECIDED)
    yield from _section(heading, _NEW_PAGE if top else "")
    for page, batch in enumerate(_batches(rows, _CROP_ROWS_ON_A_PAGE)):
        yield f'<table width="100%" cellpadding="3"{_NEW_PAGE if page else ""}>{"".join(batch)}</table>'


def _section(section: Section, attributes: str = "") -> Iterator[str]:
    yield f"<h3{attributes}>{section.title}</h3>"
    if section.note:
        yield f'<p class="note">{markup(section.note)}</p>'
    sides = ["right" if counts else "left" for counts in section.count_columns]
    head = "".join(
        f'<th align="{s}">{markup(name)}</th>' for s, name in zip(sides, section.head, strict=False)
    )
    rows = [
        f'<tr bgcolor="{"#ffffff" if number % 2 else "#f1f3f5"}">'
        + "".join(
            f'<td align="{sides[at]}"{_shade(section, number, at)}>{markup(cell)}</td>'
            for at, cell in enumerate(row)
        )
        + "</tr>"
        for number, row in enumerate(section.rows)
    ]
    for batch in _batches(rows, _ROWS_IN_A_TABLE):
        yield f'<table width="100%" cellspacing="0" cellpadding="2"><thead><tr>{head}</tr></thead>'
        yield f"{''.join(batch)}</table>"


def _shade(section: Section, row: int, column: int) -> str:
    colour, strength = heat(section, row, column)
    tint = bytes(round(255 - strength * (255 - part)) for part in colour)
    return f' bgcolor="#{tint.hex()}"' if strength else ""


def _picture(svg: str, width: int, sharpness: int, pictures: dict[str, QImage]) -> str:
    renderer = QSvgRenderer(svg.encode())
    height = width * renderer.viewBox().height() // renderer.viewBox().width()
    image = QImage(width * sharpness, height * sharpness, QImage.Format.Format_RGB32)
    image.fill(Qt.GlobalColor.white)
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        renderer.render(painter)
    name = f"picture{len(pictures)}"
    pictures[name] = image
    return f'<img src="{name}" width="{width}" height="{height}">'


def _shortened(image: str) -> str:
    return image if len(image) <= 60 else f"…{image[-59:]}"


def _batches(items: Sequence[str], size: int) -> Iterator[Sequence[str]]:
    return (items[start : start + size] for start in range(0, len(items), size))
