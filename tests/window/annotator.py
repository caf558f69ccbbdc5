"""Drive the real window with key and mouse events."""

import argparse
import time

import numpy as np
from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog

from hbb2obb_gui.cli import window as command
from hbb2obb_gui.findings.compare import Kind
from hbb2obb_gui.ui.app import make_window
from hbb2obb_gui.ui.review.controller import REST_SECONDS

A_LINES = [
    "0 50 50 40 40\n",  # matched
    "0 150 50 40 40\n",  # conflict
    "0 250 50 40 40\n",  # misplaced
    "1 50 150 40 40\n",  # matched, and
    "1 51 150 40 40\n",  # its duplicate
    "2 150 150 40 40\n",  # missed
]
A = "".join(A_LINES)
B = "0 100 100 60 60\n"
DATASET = {
    "images/a.png": None,
    "images/b.png": None,
    "images/c.png": None,
    "classes.txt": "car\nbus\ntruck\n",
    "labels_hbb/a.txt": A,
    "labels_hbb/b.txt": B,
    "predictions/a.txt": "0 50 50 40 40 0.9\n1 150 50 40 40 0.8\n0 268 50 40 40 0.85\n1 50 150 40 40 0.9\n"
    "0 250 250 40 40 0.95\n2 350 250 40 40 0.4\n",
    "predictions/b.txt": "0 100 100 60 60 0.9\n1 300 200 50 50 0.7\n",
    "predictions/c.txt": "0 200 150 80 60 0.6\n",
}
LEFT, NO_KEY = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


class Annotator:
    def __init__(self, qtbot, arguments):
        self.qtbot = qtbot
        parser = argparse.ArgumentParser()
        command.add_arguments(parser)
        self.window = make_window(*command.first_page(parser.parse_args(list(map(str, arguments)))))

    def activate(self):
        self.window.activateWindow()
        self.until(lambda: self.window.isActiveWindow() or QApplication.activeModalWidget())

    @property
    def page(self):
        return self.window.workspace.page

    @property
    def desk(self):
        return self.window.workspace.desk

    @property
    def canvas(self):
        return self.page.canvas

    @property
    def kind(self):
        current = self.desk.cursor.current
        return None if current is None else self.desk.review.kind_of(current)

    @property
    def title(self):
        return self.window.windowTitle().split(" – ")[0]

    @property
    def hint(self):
        return self.page.hint_line.hints.text()

    @property
    def said(self):
        return self.window.workspace.status.message.text()

    @property
    def banners(self):
        return "\n".join(notice.text for notice in self.window.banners.notices.values())

    @property
    def lines(self):
        return list(self.desk.review.document.labels.lines)

    @property
    def legend(self):
        entries = self.page.legend.entries
        return {Kind(kind).key: entry.count for kind, entry in entries.items() if entry.count}

    def until(self, condition, seconds=40):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=1000 * seconds)

    def wait_until_ready(self):
        self.until(lambda: self.desk.picture is not None and self.desk.listing_done)
        self.until(lambda: self.desk.review.detected is not None or not self.desk.expects_detections)
        detected = self.desk.review.comparison.detected
        self.until(lambda: self.desk.survey_done and self.desk.survey.summaries["detected"].any() >= detected)

    def look(self):
        """Wait for the picture, then let the rest pass without sitting it out."""
        self.until(lambda: self.desk.picture is not None)
        self.desk.shown_at = time.monotonic() - REST_SECONDS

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

    def click(self, x, y, modifier=NO_KEY):
        QTest.mouseClick(self.canvas, LEFT, modifier, self.point(x, y))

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
            self.window.opener.stop()
            self.window.show_start_page()
            self.window.hide()
            self.window.deleteLater()
            self.window = None
