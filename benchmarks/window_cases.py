"""What window.py does in the window, once its first image is on screen. Each function is one case."""

import itertools
import random
import re
import time
from functools import partial
from pathlib import Path

import cv2
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

READING_PAUSE = 0.6  # Seconds, as in labelme's benchmark.
# Each of these repaints the canvas wherever it is pressed. D and A alternate, so no image runs out.
ROUND_OF_KEYS = ("Tab", "Tab", "Plus", "Minus", "Tab", "F", "D", "Tab", "Plus", "Minus", "Tab", "A")


def launch(probe):
    pass


def frames(probe):
    probe.pause(READING_PAUSE)
    for _ in probe.controller.index.images[1:]:
        probe.note("next", _next_image(probe))
        probe.pause(READING_PAUSE)
    probe.note("peak", _memory("VmHWM"))
    probe.note("child", _memory("RssAnon", probe.controller.indexing.job.pid))
    for image in probe.controller.index.images:
        start = time.monotonic()
        cv2.imread(str(probe.controller.review.dataset.image_path(image)))
        probe.note("imread", 1000 * (time.monotonic() - start))


def decisions(probe):
    controller = probe.controller
    probe.wait(lambda: controller.index.is_complete and controller.cursor.compared.detected is not None, 0.05)
    probe.pause(READING_PAUSE)
    for key in ("Return", "X") * 8:
        steps = len(controller.review.steps.done)
        probe.note("decision", probe.until_painted(partial(_press, probe, key)))
        assert len(controller.review.steps.done) == steps + 1, "the key decided nothing"
        probe.pause(0.25)


def dense(probe, boxes):
    probe.pause(READING_PAUSE)
    probe.note("load", _next_image(probe))
    assert len(probe.canvas.scene.shapes.ids) == boxes
    probe.pause(READING_PAUSE)
    for _ in range(5):
        # Neither the painted boxes nor the scaled picture may come from a cache.
        probe.canvas._layer_key, probe.canvas.picture._last = (), None
        probe.note("repaint", probe.until_painted(probe.canvas.repaint))


def many(probe, folder, images):
    """Until the list is complete too, as labelme's is when it paints."""
    probe.pause(READING_PAUSE)
    before, first, start = probe.controller, len(probe.painted), time.monotonic()
    probe.window.opener.open_folder(Path(folder))
    probe.wait(lambda: probe.controller is not before and len(probe.controller.cursor.order) == images)
    listed = 1000 * (time.monotonic() - start)
    probe.note("open", max(listed, probe.painted_since(start, first)))


def busy(probe, detections):
    """Keys from the first image on: through the conversion, the model's loading and the scan."""
    probe.watch_for_stalls()
    _press_keys(probe, lambda: probe.controller.index.totals["detected"] >= detections)
    probe.note("stall", probe.longest_stall)


def long_review(probe):
    for _ in range(len(_listed(probe)) - 1):
        _next_image(probe)
        probe.note("memory", _memory("VmRSS"))


def orthophoto(probe):
    probe.pause(READING_PAUSE)
    for key in ("Plus", "Minus"):
        for _ in range(20):
            probe.note("frame", probe.until_painted(partial(_press, probe, key)))
            _pan(probe)
    probe.note("peak", _memory("VmHWM"))


def scale(probe, images):
    """Keys while the whole dataset is listed and compared; then the queue, decisions, sorting and search."""
    controller, panel = probe.controller, probe.window.workspace.page.images
    probe.watch_for_stalls()
    _press_keys(
        probe, lambda: controller.index.is_complete and controller.index.totals["detected"] == images, 1
    )
    probe.note("complete", time.monotonic() - probe.launched)
    for key in ("L", *("Return", "X") * 10):
        probe.note("decision", probe.until_painted(partial(_press, probe, key)))
        probe.pause(0.4)
    assert len(controller.review.steps.done) >= 10, "the keys decided too little"
    for chooser, choice in itertools.product((panel.sorting, panel.kinds, panel.classes), (1, 0)):
        chooser.setCurrentIndex(choice)
        chooser.activated.emit(choice)
        probe.pause(0.2)
    for text in ("0", "00", "001", ""):
        panel.search.setText(text)
        probe.pause(0.2)
    probe.note("stall", probe.longest_stall)
    probe.note("peak", _memory("VmHWM") + _memory("VmHWM", controller.indexing.job.pid))


def saving(probe, images):
    controller, session = probe.controller, probe.controller.review
    probe.note("opening", probe.longest_stall)
    probe.wait(lambda: controller.index.is_complete and controller.index.totals["detected"] == images, 0.05)
    probe.note("complete", time.monotonic() - probe.launched)
    _press(probe, "L")
    probe.pause(READING_PAUSE)
    probe.longest_stall = 0
    for _ in range(5):
        for key in ("Return", "X") * 5:
            probe.canvas.update()  # A key that is refused, for a mask's sake, paints nothing.
            probe.note("decision", probe.until_painted(partial(_press, probe, key)))
            probe.pause(0.4)
        began = time.monotonic()
        QTest.keyClick(probe.canvas, Qt.Key.Key_S, Qt.KeyboardModifier.ControlModifier)
        probe.wait(lambda: not session.documents.dirty, 0.01)
        probe.note("save", 1000 * (time.monotonic() - began))
        probe.note("kept", session.store.database.read("SELECT sum(length(zlib)) FROM contents")[0][0] / 1000)
    assert len(session.steps.done) >= 25, "the keys decided too little"
    probe.note("stall", probe.longest_stall)
    probe.note("peak", _memory("VmHWM") + _memory("VmHWM", controller.indexing.job.pid))


def _listed(probe):
    probe.wait(lambda: probe.controller.index.is_listed, 0.05)
    return probe.controller.index.images


def _press(probe, key):
    QTest.keyClick(probe.window.focusWidget() or probe.canvas, getattr(Qt.Key, f"Key_{key}"))


def _next_image(probe):
    before = probe.controller.cursor.image
    took = probe.until_painted(partial(_press, probe, "D"))
    assert probe.controller.cursor.image != before, "D stayed on the image"
    return took


def _press_keys(probe, finished, seconds_between=0.15):
    """Timed from when each key was due, so that waiting for the GUI thread counts."""
    rng, keys = random.Random(0), itertools.cycle(ROUND_OF_KEYS)
    while not finished():
        assert not probe.window.workspace.detecting._failed, "the detector failed"
        wait = round(seconds_between * rng.uniform(0.5, 1.5), 3)
        due = time.monotonic() + wait
        probe.pause(wait)
        probe.note("key", probe.until_painted(partial(_press, probe, next(keys)), start=due))


def _pan(probe):
    def send(kind, x, held):
        at, button = QPointF(x, 300), Qt.MouseButton.MiddleButton
        buttons = button if held else Qt.MouseButton.NoButton
        event = QMouseEvent(kind, at, at, button, buttons, Qt.KeyboardModifier.NoModifier)
        QApplication.sendEvent(probe.canvas, event)

    send(QEvent.Type.MouseButtonPress, 400, True)
    for x in (440, 480, 440, 400):
        probe.note("frame", probe.until_painted(partial(send, QEvent.Type.MouseMove, x, True)))
    send(QEvent.Type.MouseButtonRelease, 400, False)


def _memory(field, process="self"):
    """In MiB."""
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]) / 1024
