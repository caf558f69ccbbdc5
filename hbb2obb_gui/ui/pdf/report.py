"""The report as a PDF. Qt lays out only a little of HTML, so this is all tables."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.tasks.report.as_html import heat, markup
from hbb2obb_gui.tasks.report.content import described
from hbb2obb_gui.tasks.report.gathering import Report
from hbb2obb_gui.tasks.report.sections import Section, shown
from hbb2obb_gui.ui.pdf.writer import TEXT_WIDTH, ensure_application, striped_row, white_image, write_pdf

_CROPS_IN_A_ROW = 4
_CROP_ROWS_ON_A_PAGE = 4
_ROWS_IN_A_TABLE = 500  # Qt's time to lay out a table grows faster than its length.
_NEW_PAGE = ' style="page-break-before: always"'
_STYLE = """<style>
h1 { margin-bottom: 2px; } h3 { margin-top: 18px; margin-bottom: 4px; }
p { margin-top: 0; margin-bottom: 6px; font-size: 9pt; } .note { color: #5d6775; }
.file { color: #5d6775; font-size: 6pt; }
td { font-size: 8pt; } th { font-size: 7pt; font-weight: normal; color: #5d6775; }
</style>"""


def write_report_pdf(report: Report, path: Path, progress: Progress) -> None:
    ensure_application()
    title, subtitle, totals, warnings, sections = described(report)
    pictures: dict[str, QImage] = {}
    tiles = "".join(
        f'<td width="20%" bgcolor="#f1f3f5"><span class="note">{name}</span><br>'
        f'<b style="font-size: 13pt">{count:,}</b></td>'
        for name, count in totals.items()
    )
    parts = [
        f'{_STYLE}<h1>{markup(title)}</h1><p class="note">{markup(subtitle)}</p>',
        *(f'<p style="background-color: #fdf0cd">{markup(warning)}</p>' for warning in warnings),
        f'<table width="100%" cellspacing="3" cellpadding="6"><tr>{tiles}</tr></table>',
    ]
    for section in sections:
        parts.append(f"<h3{_NEW_PAGE * (section.starts_page or bool(section.cards))}>{section.title}</h3>")
        parts += [f"<p>{markup(section.note)}</p>"] * bool(section.note)
        if section.cards:
            parts += _cards(section, section.pictures(report.dataset, progress), pictures)
        else:
            parts += _plots(section, pictures) if section.plots else _table(section)
    progress("Laying out the pages")
    write_pdf(path, "".join(parts), pictures, shown(title))


def _cards(section: Section, svgs: list[list[str]], pictures: dict[str, QImage]) -> Iterator[str]:
    in_a_row = _CROPS_IN_A_ROW // len(svgs[0])
    side, cell = TEXT_WIDTH // _CROPS_IN_A_ROW - 32, f'<td width="{100 // in_a_row}%" style="font-size: 7pt">'
    cards = [
        f"{cell}{'&nbsp;'.join(_picture(svg, side, 2, pictures) for svg in its_svgs)}<br>"
        f"<b>{markup(card.heading)}</b><br>{markup(card.text)}<br>"
        f'<span class="file">{markup(_shortened(card.image, 200 // in_a_row))}</span></td>'
        for card, its_svgs in zip(section.cards, svgs, strict=True)
    ]
    cards += [f"{cell}</td>"] * (-len(cards) % in_a_row)
    rows = [f"<tr>{''.join(row)}</tr>" for row in _batches(cards, in_a_row)]
    for page, batch in enumerate(_batches(rows, _CROP_ROWS_ON_A_PAGE)):
        yield f'<table width="100%" cellpadding="3"{_NEW_PAGE if page else ""}>{"".join(batch)}</table>'


def _plots(section: Section, pictures: dict[str, QImage]) -> list[str]:
    plots = "".join(
        f"<td><b>{caption}</b><br>{_picture(svg, TEXT_WIDTH // 3 - 4, 3, pictures)}</td>"
        for caption, svg in section.plots.items()
    )
    return [f'<table width="100%" cellspacing="0"><tr>{plots}</tr></table>']


def _table(section: Section) -> Iterator[str]:
    sides = ["right" if counts else "left" for counts in section.count_columns]
    head = "".join(
        f'<th align="{s}">{markup(name)}</th>' for s, name in zip(sides, section.head, strict=False)
    )
    rows = []
    for number, row in enumerate(section.rows):
        cells = (
            f'<td align="{sides[at]}"{_shade(section, number, at)}>{markup(cell)}</td>'
            for at, cell in enumerate(row)
        )
        rows.append(striped_row(number, "".join(cells)))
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
    image = white_image(width * sharpness, height * sharpness)
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        renderer.render(painter)
    name = f"picture{len(pictures)}"
    pictures[name] = image
    return f'<img src="{name}" width="{width}" height="{height}">'


def _shortened(image: str, most: int) -> str:
    return image if len(image) <= most else f"…{image[1 - most :]}"


def _batches(items: Sequence[str], size: int) -> Iterator[Sequence[str]]:
    return (items[start : start + size] for start in range(0, len(items), size))
