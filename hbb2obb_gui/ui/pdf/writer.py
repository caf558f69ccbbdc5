"""A4 PDF files from Qt's subset of HTML, in the window or with no display."""

from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import QBuffer, QEventLoop, QIODevice, QMarginsF, QRectF, QSizeF, Qt, QUrl
from PySide6.QtGui import (
    QAbstractTextDocumentLayout,
    QColor,
    QFont,
    QImage,
    QPageLayout,
    QPageSize,
    QPainter,
    QPalette,
    QPdfWriter,
    QTextDocument,
)
from PySide6.QtWidgets import QApplication

from hbb2obb_gui.core.files import write_atomically
from hbb2obb_gui.core.paths import APP_NAME
from hbb2obb_gui.ui.platform import prepare_qt

TEXT_WIDTH = 640  # How wide an image may be, in CSS pixels.
_FOOTER_HEIGHT = 28


def ensure_application() -> None:
    """Fonts need an application object, so call this before anything else here."""
    if QApplication.instance() is None:
        prepare_qt(headless=True)
        QApplication([APP_NAME])  # Not QGuiApplication: a process gets only one, and widgets need this kind.


def white_image(width: int, height: int) -> QImage:
    image = QImage(width, height, QImage.Format.Format_RGB32)
    image.fill(Qt.GlobalColor.white)
    return image


def striped_row(number: int, cells: str) -> str:
    return f'<tr bgcolor="{"#ffffff" if number % 2 else "#f1f3f5"}">{cells}</tr>'


def write_pdf(path: Path, html: str, images: Mapping[str, QImage], title: str) -> None:
    """`<img src="NAME">` shows `images[NAME]`. The caller escapes users' text, and ensures an application."""
    QEventLoop()  # The layout starts timers, which on a worker thread need an event loop to exist.
    buffer = QBuffer()
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setTitle(title)
    writer.setCreator(APP_NAME)
    writer.setResolution(96)  # One unit is one CSS pixel.
    writer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    writer.setPageMargins(QMarginsF(20, 18, 20, 12), QPageLayout.Unit.Millimeter)

    document = _DocumentWithoutFiles(images)
    font = QFont(QApplication.font().family(), 10)
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    font.setFeature(QFont.Tag("liga"), 0)  # A reader's search for "fi" would miss the ligature.
    document.setDefaultFont(font)
    document.setUseDesignMetrics(True)
    document.setDocumentMargin(0)
    document.documentLayout().setPaintDevice(writer)
    document.setPageSize(QSizeF(writer.width(), writer.height() - _FOOTER_HEIGHT))
    document.setHtml(html)

    with QPainter(writer) as painter:
        painter.setRenderHint(QPainter.RenderHint.LosslessImageRendering)
        for page in range(document.pageCount()):
            if page:
                writer.newPage()
            _paint_page(painter, document, page, title)
    write_atomically(path, bytes(buffer.data().data()))


def _paint_page(painter: QPainter, document: QTextDocument, page: int, title: str) -> None:
    width, height = document.pageSize().width(), document.pageSize().height()
    body = QRectF(0, page * height, width, height)
    context = QAbstractTextDocumentLayout.PaintContext()
    context.clip = body
    palette = QPalette()
    palette.setColor(QPalette.ColorRole.Text, Qt.GlobalColor.black)  # Paper is white in a dark theme too.
    context.palette = palette
    painter.save()
    painter.translate(0, -body.top())
    painter.setClipRect(body)
    document.documentLayout().draw(painter, context)
    painter.restore()

    font = document.defaultFont()
    font.setPointSize(8)
    painter.setFont(font)
    painter.setPen(QColor("#666666"))
    footer = QRectF(0, height, width, _FOOTER_HEIGHT)
    bottom = Qt.AlignmentFlag.AlignBottom
    short_title = painter.fontMetrics().elidedText(title, Qt.TextElideMode.ElideMiddle, int(width * 0.8))
    painter.drawText(footer, bottom | Qt.AlignmentFlag.AlignLeft, short_title)
    painter.drawText(
        footer, bottom | Qt.AlignmentFlag.AlignRight, f"Page {page + 1} of {document.pageCount()}"
    )


class _DocumentWithoutFiles(QTextDocument):
    """Shows only the given images, and reads no file, whatever the HTML asks for."""

    def __init__(self, images: Mapping[str, QImage]) -> None:
        super().__init__()
        self._images = images

    def loadResource(self, kind: int, name: QUrl | str) -> object:
        # Given no image, Qt would look for a file of that name.
        return self._images.get(QUrl(name).toString(), white_image(1, 1))
