"""A comparison as a one-page PDF."""

from html import escape
from pathlib import Path

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QImage, QPainter, QPalette

from hbb2obb_gui.findings.overlap.measures import Overlap
from hbb2obb_gui.findings.overlap.output import OVER_THE_EDGE, figure_rows, input_rows
from hbb2obb_gui.ui.inspector.charts import Drawing, draw_boxes, draw_scores, outcome_colour
from hbb2obb_gui.ui.pdf.writer import TEXT_WIDTH, ensure_application, striped_row, white_image, write_pdf

TITLE = "Overlap of two boxes"
_SHARPNESS = 3  # Image pixels to a CSS pixel: about 290 dpi.


def write_overlap_pdf(path: Path, comparison: Overlap) -> None:
    ensure_application()
    images = {
        "boxes": _picture(draw_boxes, comparison, height=270),
        "scores": _picture(draw_scores, comparison, height=100),
    }
    pictures = "".join(
        f'<p><img src="{name}" width="{TEXT_WIDTH}" height="{image.height() // _SHARPNESS}"></p>'
        for name, image in images.items()
    )
    html = f"""
        <h1>{TITLE}</h1>
        <h3 style="color: {outcome_colour(comparison).name()}">{escape(comparison.result)}</h3>
        <p>{escape(comparison.verdict)} {OVER_THE_EDGE if comparison.leaves_image else ""}</p>
        {pictures}
        <table width="100%"><tr>
            <td width="48%">{_table("Input", input_rows(comparison))}</td><td width="4%"></td>
            <td width="48%">{_table("Figures", figure_rows(comparison))}</td>
        </tr></table>
        <p style="color: #555555">IoU is intersection ÷ union. GIoU is IoU less the share of the smallest
        enclosing box that neither box covers. Dice is twice the intersection ÷ the sum of the two areas.
        The mark on the IoU bar is the threshold. Corners are x1, y1, x2, y2 from the top left.</p>
    """
    write_pdf(path, html, images, TITLE)


def _table(heading: str, rows: list[tuple[str, str]]) -> str:
    cells = "".join(
        striped_row(index, f'<td>{escape(label)}</td><td align="right">{escape(text)}</td>')
        for index, (label, text) in enumerate(rows)
    )
    head = f'<tr><th colspan="2" align="left">{heading}</th></tr>'
    return f'<table width="100%" cellspacing="0" cellpadding="3">{head}{cells}</table>'


def _picture(drawing: Drawing, comparison: Overlap, height: int) -> QImage:
    image = white_image(TEXT_WIDTH * _SHARPNESS, height * _SHARPNESS)
    paper = QPalette()
    paper.setColor(QPalette.ColorRole.Base, Qt.GlobalColor.white)
    paper.setColor(QPalette.ColorRole.Text, Qt.GlobalColor.black)
    with QPainter(image) as painter:
        font = painter.font()
        font.setPixelSize(13)
        painter.setFont(font)
        painter.scale(_SHARPNESS, _SHARPNESS)
        drawing(painter, QRectF(0, 0, TEXT_WIDTH, height), comparison, paper)
    return image
