"""A4 PDF files of a report's content, in the window or with no display."""

from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import QBuffer, QEventLoop, QIODevice, QMarginsF, QRectF, QSizeF, Qt, QUrl
from PySide6.QtGui import QColor, QFont, QImage, QPageLayout, QPageSize, QPainter, QPdfWriter, QTextDocument
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication

from hbb2obb_gui.core.files import write_output
from hbb2obb_gui.core.paths import APP_NAME
from hbb2obb_gui.core.progress import SILENT, Progress
from hbb2obb_gui.core.words import printable
from hbb2obb_gui.tasks.report.rendering import html_pieces
from hbb2obb_gui.tasks.report.sections import Content
from hbb2obb_gui.ui.platform import prepare_qt

_FOOTER_HEIGHT = 28


def write_pdf(content: Content, path: Path, progress: Progress = SILENT) -> None:
    if QApplication.instance() is None:  # Fonts need one.
        prepare_qt(headless=True)
        QApplication([APP_NAME])  # Not QGuiApplication: a process gets only one, and widgets need this kind.
    images: dict[str, QImage] = {}

    def add_image(svg: str, width: int) -> str:
        renderer = QSvgRenderer(svg.encode())
        image = _white_image(width, width * renderer.viewBox().height() // renderer.viewBox().width())
        with QPainter(image) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            renderer.render(painter)
        name = f"picture{len(images)}"
        images[name] = image
        return name

    html = "".join(html_pieces(content, progress, add_image))
    progress("Laying out the pages")
    print_html(path, html, images, printable(content.title))


def print_html(path: Path, html: str, images: Mapping[str, QImage], title: str) -> None:
    """`<img src="NAME">` shows `images[NAME]`."""
    QEventLoop()  # The layout starts timers, which on a worker thread need an event loop to exist.
    buffer = QBuffer()
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setTitle(title)
    writer.setCreator(APP_NAME)
    writer.setResolution(96)  # One unit is one CSS pixel.
    writer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    writer.setPageMargins(QMarginsF(20, 18, 20, 12), QPageLayout.Unit.Millimeter)
    width, height = writer.width(), writer.height() - _FOOTER_HEIGHT

    document = _DocumentWithoutFiles(images)
    font = QFont(QApplication.font().family(), 8)
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    font.setFeature(QFont.Tag("liga"), 0)  # A reader's search for "fi" would miss the ligature.
    document.setDefaultFont(font)
    document.setUseDesignMetrics(True)
    document.setDocumentMargin(0)
    document.documentLayout().setPaintDevice(writer)
    document.setPageSize(QSizeF(width, height))
    document.setHtml(html)

    # QTextDocument.print_ would do this, but its footer is a bare number, with no title and no page count.
    with QPainter(writer) as painter:
        painter.setRenderHint(QPainter.RenderHint.LosslessImageRendering)
        painter.setFont(font)
        painter.setPen(QColor("#666666"))
        title = painter.fontMetrics().elidedText(title, Qt.TextElideMode.ElideMiddle, int(width * 0.8))
        for page in range(document.pageCount()):
            if page:
                writer.newPage()
            painter.resetTransform()
            footer, bottom = QRectF(0, height, width, _FOOTER_HEIGHT), Qt.AlignmentFlag.AlignBottom
            number = f"Page {page + 1} of {document.pageCount()}"
            painter.drawText(footer, bottom, title)
            painter.drawText(footer, bottom | Qt.AlignmentFlag.AlignRight, number)
            painter.translate(0, -page * height)
            document.drawContents(painter, QRectF(0, page * height, width, height))
    write_output(path, bytes(buffer.data().data()))


def _white_image(width: int, height: int) -> QImage:
    image = QImage(width, height, QImage.Format.Format_RGB32)
    image.fill(Qt.GlobalColor.white)
    return image


class _DocumentWithoutFiles(QTextDocument):
    """Shows only the given images, and reads no file, whatever the HTML asks for."""

    def __init__(self, images: Mapping[str, QImage]) -> None:
        super().__init__()
        self._images = images

    def loadResource(self, kind: int, name: QUrl | str) -> object:
        # Given no image, Qt would look for a file of that name.
        return self._images.get(QUrl(name).toString(), _white_image(1, 1))
