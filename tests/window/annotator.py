"""Drive the real window with key and mouse events."""

import time

import numpy as np
from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog

from hbb2obb_gui.cli.main import parse_command
from hbb2obb_gui.cli.window import first_page
from hbb2obb_gui.findings.kinds import Kind
from hbb2obb_gui.review.cursor.position import REST_SECONDS
from hbb2obb_gui.ui.app import make_window

LEFT, NO_KEY = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


class Annotator:
    def __init__(self, qtbot, arguments):
        self.qtbot = qtbot
        _, records = parse_command(list(map(str, arguments)))
        self.window = make_window(*first_page(*records))

    def activate(self):
        self.window.activateWindow()
        self.until(lambda: self.window.isActiveWindow() or QApplication.activeModalWidget())

    @property
    def page(self):
        return self.window.workspace.page

    @property
    def controller(self):
        return self.window.workspace.controller

    @property
    def cursor(self):
        return self.controller.cursor

    @property
    def index(self):
        return self.controller.index

    @property
    def canvas(self):
        return self.page.canvas

    @property
    def kind(self):
        current = self.cursor.view.current
        return None if current is None else self.cursor.compared.kind_of(current)

    @property
    def title(self):
        return self.window.windowTitle().split(" – ")[0]

    @property
    def hint(self):
        return self.page.hint_line.text()

    @property
    def said(self):
        return self.window.workspace.status.message.text()

    @property
    def banners(self):
        return "\n".join(notice.text for notice in self.window.banners.notices.values())

    @property
    def lines(self):
        return list(self.cursor.compared.document.labels.lines)

    @property
    def legend(self):
        entries = self.page.legend.entries
        return {Kind.of(kind).key: entry.count for kind, entry in entries.items() if entry.count}

    def until(self, condition, seconds=40):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=1000 * seconds)

    def wait_until_ready(self):
        controller = self.controller
        self.until(lambda: controller.picture is not None and self.index.is_listed)
        self.until(lambda: self.cursor.compared.detected is not None or not self.cursor.awaits_detections)
        detected = self.cursor.compared.comparison.detected
        self.until(lambda: self.index.is_complete and self.index.totals["detected"] >= detected)
        self.until(lambda: controller.indexing.is_idle and not controller._unannounced)

    def look(self):
        """Wait for the picture, then let the rest pass without sitting it out."""
        self.until(lambda: self.controller.picture is not None)
        self.cursor._rests_from = time.monotonic() - REST_SECONDS

    def press(self, *keys, look=True):
        for key in keys:
            if look and self.window.workspace:
                self.look()
            combination = QKeySequence(key)[0]
            target = QApplication.focusWidget() or self.window
            QTest.keyClick(target, combination.key(), combination.keyboardModifiers())

    def type(self, text):
        QTest.keyClicks(QApplication.focusWidget(), text)

    def point(self, x, y):
        placed = self.canvas.view.to_screen(np.array([x, y, x, y])) / self.canvas.devicePixelRatioF()
        return QPoint(round(placed[0]), round(placed[1]))

    def click(self, x, y, modifier=NO_KEY, button=LEFT):
        QTest.mouseClick(self.canvas, button, modifier, self.point(x, y))

    def drag(self, start, end, modifier=NO_KEY, release=True):
        start, end = self.point(*start), self.point(*end)
        QTest.mousePress(self.canvas, LEFT, modifier, start)
        QTest.mouseMove(self.canvas, (start + end) / 2)
        QTest.mouseMove(self.canvas, end)
        if release:
            QTest.mouseRelease(self.canvas, LEFT, modifier, end)

    def push(self, text, inside=None):
        """Click the visible button whose text starts so."""
        QApplication.processEvents()
        buttons = (inside or self.window).findChildren(QAbstractButton)
        QTest.mouseClick(next(b for b in buttons if b.isVisible() and b.text().startswith(text)), LEFT)

    def menu(self, name):
        self.window.dispatcher.actions[name].trigger()

    def dialog(self):
        def shown():
            return [each for each in self.window.findChildren(QDialog) if each.isVisible()]

        self.until(shown)
        dialog = shown()[-1]
        dialog.activateWindow()
        self.until(dialog.isActiveWindow)
        return dialog

    def when_asked(self, answer):
        """`answer(dialog)` runs inside the next blocking dialog."""
        timer = QTimer(self.window, interval=10)

        def poll():
            if dialog := QApplication.activeModalWidget():
                timer.stop()
                answer(dialog)

        timer.timeout.connect(poll)
        timer.start()

    def quit(self):
        self.press("Ctrl+Q")
        assert not self.window.isVisible()

    def vanish(self):
        """End as a crash would: with no save and no question."""
        if self.window:
            self.window.opener.job.stop()
            self.window.show_start_page()
            self.window.hide()
            self.window.deleteLater()
            self.window = None
