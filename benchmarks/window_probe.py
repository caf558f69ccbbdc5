"""The child process of window.py: start hbb2obb-review by its entry point, and run one case in it.

    python benchmarks/window_probe.py CASE LAUNCHED OPTIONS_AS_JSON [hbb2obb-review's arguments]

Nothing of the product is imported before the product itself imports it, so that its start is the real one.
"""

import json
import os
import sys
import time
from importlib.machinery import PathFinder

SIZE = (1600, 900)
HEARTBEAT_MS = 4
PATIENCE = 3_000  # Seconds.


class Probe:
    """Waits, and notes when the canvas has painted a picture. All times are in milliseconds."""

    def __init__(self, launched):
        self.launched, self.samples = launched, {}
        self.window = None
        self.painted = []  # When, and the picture's id.
        self.longest_stall = 0.0
        self._waiting = None

    @property
    def controller(self):
        return self.window.workspace.controller

    @property
    def canvas(self):
        return self.window.workspace.page.canvas

    def note(self, name, value):
        self.samples.setdefault(name, []).append(value)

    def note_paint(self, picture):
        self.painted.append((time.monotonic(), id(picture)))
        if self._waiting:
            self._waiting.quit()

    def pause(self, seconds):
        from PySide6.QtCore import QEventLoop, Qt, QTimer

        loop, timer = QEventLoop(), QTimer(singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        timer.timeout.connect(loop.quit)
        timer.start(max(1, round(1000 * seconds)))
        self._waiting = loop if seconds == 0 else None
        loop.exec()
        self._waiting = None

    def wait(self, condition, step=0.0):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError(f"the window never got there: {list(self.window.banners.notices)}")
            self.pause(step)

    def until_painted(self, action, start=None):
        """From `start` until the canvas has painted the picture that the action leaves current."""
        first, start = len(self.painted), start or time.monotonic()
        action()
        return self.painted_since(start, first)

    def painted_since(self, start, first=0):
        def paints():
            return [when for when, picture in self.painted[first:] if picture == id(self.controller.picture)]

        self.wait(paints)
        return 1000 * (paints()[0] - start)

    def watch_for_stalls(self):
        from PySide6.QtCore import Qt, QTimer

        last = time.monotonic()

        def beat():
            nonlocal last
            before, last = last, time.monotonic()
            self.longest_stall = max(self.longest_stall, 1000 * (last - before))

        timer = QTimer(self.window, timerType=Qt.TimerType.PreciseTimer, interval=HEARTBEAT_MS)
        timer.timeout.connect(beat)
        timer.start()

    def attach(self, case, options):
        from PySide6.QtCore import Qt, QTimer

        from hbb2obb_gui.ui.canvas.display import ImageDisplay
        from hbb2obb_gui.ui.shell.window import MainWindow

        paint, show = ImageDisplay.paintEvent, MainWindow.show

        def paint_and_note(display, event):
            paint(display, event)
            if display.picture is not None and len(display.scene.shapes.ids):
                self.note_paint(display.picture)

        def show_and_drive(window):
            self.window = window
            window.setWindowState(Qt.WindowState.WindowNoState)
            window.resize(*SIZE)
            show(window)
            QTimer.singleShot(0, lambda: self._drive(case, options))

        ImageDisplay.paintEvent, MainWindow.show = paint_and_note, show_and_drive

    def _drive(self, case, options):
        sys.excepthook = _fail
        if case == "saving":
            self.watch_for_stalls()
        self.note("launch", self.painted_since(self.launched))
        assert self.window.size().toTuple() == SIZE, f"the window is {self.window.size()}"
        import window_cases

        getattr(window_cases, case)(self, **options)
        self.window.workspace.shut()
        _finish(self.samples)


class AfterImport:
    """Calls `action` as soon as the module has been imported."""

    def __init__(self, name, action):
        self._name, self._action = name, action

    def find_spec(self, name, path, target=None):
        if name != self._name:
            return None
        spec = PathFinder.find_spec(name, path)
        run = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (run(module), self._action())
        return spec


def bare_window(launched):
    from PySide6.QtWidgets import QApplication, QMainWindow, QWidget

    class Blank(QWidget):
        def paintEvent(self, event):
            _finish({"launch": [1000 * (time.monotonic() - launched)]})

    application, window = QApplication([]), QMainWindow()
    window.setCentralWidget(Blank())
    window.resize(*SIZE)
    window.show()
    application.exec()


def _finish(samples):
    print(json.dumps(samples), flush=True)
    os._exit(0)


def _fail(*error):
    sys.__excepthook__(*error)
    os._exit(1)


def main(case, launched, options, *arguments):
    if case == "bare":
        return bare_window(float(launched))
    probe = Probe(float(launched))
    sys.meta_path.insert(
        0, AfterImport("hbb2obb_gui.ui.app", lambda: probe.attach(case, json.loads(options)))
    )
    from hbb2obb_gui.cli.main import main as entry_point

    return entry_point(arguments)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 3 else print(__doc__))
