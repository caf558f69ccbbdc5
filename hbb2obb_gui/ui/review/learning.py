"""Run `learn` in a process of its own while the review goes on."""

import json
import sys

from PySide6.QtCore import QObject, QProcess, Signal

from hbb2obb_gui.paths import APP_NAME
from hbb2obb_gui.processes import child_command
from hbb2obb_gui.review.opening import Request
from hbb2obb_gui.ui.dialogs.text import show_text
from hbb2obb_gui.ui.shell.banners import Banners
from hbb2obb_gui.words import duration

GRACE_MS = 3_000
_TOPIC = "learning"


class Learning(QObject):
    learnt = Signal()

    def __init__(self, parent: QObject, request: Request, models_dir: str | None, banners: Banners) -> None:
        super().__init__(parent)
        self._request, self._banners = request, banners
        self._messages: list[str] = []
        self._stopped, self._models_dir = False, models_dir
        self._process = QProcess(self)
        self._process.setReadChannel(QProcess.ProcessChannel.StandardError)
        self._process.readyReadStandardError.connect(self._read)
        self._process.finished.connect(self._finished)
        self._process.errorOccurred.connect(self._could_not_start)

    @property
    def is_running(self) -> bool:
        return self._process.state() != QProcess.ProcessState.NotRunning

    def start(self, options: list[str]) -> None:
        self._messages, self._stopped = [], False
        given = {name: getattr(self._request, name) for name in ("hbb_dir", "map_path", "units")}
        given["models_dir"] = self._models_dir
        dataset = [
            *(f"--{name}={value}" for name, value in given.items() if value),
            str(self._request.data.absolute()),
        ]
        self._banners.post(
            _TOPIC, "Learning from these labels: starting…", "info", {"Stop": self._ask_to_stop}
        )
        program, *arguments = child_command("hbb2obb_gui.cli.main", "main()", "learn", "--progress_lines")
        self._process.start(program, [*arguments, *options, *dataset])

    def stop(self) -> None:
        if self.is_running:
            self._process.blockSignals(True)
            self._ask_to_stop()
            if not self._process.waitForFinished(GRACE_MS):
                self._process.kill()
                self._process.waitForFinished()

    def _ask_to_stop(self) -> None:
        self._stopped = True
        # On Windows, terminate() only posts a message that a console program never reads.
        self._process.kill() if sys.platform == "win32" else self._process.terminate()

    def _read(self) -> None:
        while self._process.canReadLine():
            line = bytes(self._process.readLine().data()).decode(errors="replace").strip()
            try:
                report = json.loads(line)
                text = (
                    f"{report['done']:.0%}, about {duration(report['seconds_left'])} left. {report['text']}"
                )
            except (ValueError, KeyError, TypeError):
                self._messages.append(line.removeprefix(f"{APP_NAME}: "))
                continue
            if warning := report.get("warning"):
                self._banners.post(warning, warning, "info")
            self._banners.post(
                _TOPIC, f"Learning from these labels: {text}", "info", {"Stop": self._ask_to_stop}
            )

    def _finished(self, code: int, status: QProcess.ExitStatus) -> None:
        self._read()
        summary = bytes(self._process.readAllStandardOutput().data()).decode(errors="replace")
        if code == 0 and status == QProcess.ExitStatus.NormalExit:
            self.learnt.emit()
            weak = "too weak" in summary or "too few" in summary
            text = "Learning has ended" + (", but the model can't be trusted everywhere." if weak else ".")
            choices = {"Precision and recall…": lambda: show_text(self._banners, "What was learnt", summary)}
            self._banners.post(
                _TOPIC, f"{text} Its proposals are shown.", "warning" if weak else "info", choices
            )
        elif self._stopped:
            self._banners.post(_TOPIC, "Learning was stopped. Started again, it goes on from there.", "info")
        else:
            cause = next(filter(None, reversed(self._messages)), "Its process ended without a word.")
            self._banners.post(_TOPIC, f"Learning failed. {cause}", "error")

    def _could_not_start(self, error: QProcess.ProcessError) -> None:
        if error == QProcess.ProcessError.FailedToStart:
            self._banners.post(_TOPIC, f"Learning could not start: {self._process.errorString()}", "error")
