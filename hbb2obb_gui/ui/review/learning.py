"""Run `learn` in a process of its own while the review goes on."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, Signal

from hbb2obb_gui.crash_log import explained
from hbb2obb_gui.errors import ReviewError
from hbb2obb_gui.learn import job
from hbb2obb_gui.learn.progress import Forecast
from hbb2obb_gui.learn.run import LearnOptions
from hbb2obb_gui.processes import Child
from hbb2obb_gui.review.opening import Request
from hbb2obb_gui.ui.dialogs.text import show_text
from hbb2obb_gui.ui.jobs import Listener
from hbb2obb_gui.ui.shell.banners import Banners
from hbb2obb_gui.words import duration

_TOPIC = "learning"


class Learning(Listener):
    learnt = Signal()

    def __init__(self, parent: QObject, request: Request, models_dir: str | None, banners: Banners) -> None:
        super().__init__(parent)
        self._request = request.of_dataset()
        self._models_dir, self._banners = models_dir, banners
        self._child: Child | None = None
        self._cancelled = False

    @property
    def is_running(self) -> bool:
        return self._child is not None

    def start(self, options: LearnOptions, minutes: float) -> None:
        self._cancelled = False
        try:
            self._child = Child(
                job.__name__,
                *(self._request, replace(options, models_dir=self._models_dir), minutes),
                hear=partial(self.post, self._hear),
                ended=partial(self.post, self._ended),
            )
        except OSError as error:
            return self._banners.post(_TOPIC, f"Learning could not start: {explained(error)}", "error")
        self._show("starting…")

    def stop(self) -> None:
        super().stop()
        if self._child:
            self._child.stop(job.TIDYING_SECONDS)

    def _cancel(self) -> None:
        if self._child:
            self._cancelled = True
            self._child.cancel()

    def _hear(self, news: Forecast | str) -> None:
        if isinstance(news, str):
            self._banners.post(news, news, "info")
        else:
            self._show(f"{news.done:.0%}, about {duration(news.seconds_left)} left. {news.text}")

    def _show(self, text: str) -> None:
        self._banners.post(_TOPIC, f"Learning from these labels: {text}", "info", {"Stop": self._cancel})

    def _ended(self) -> None:
        assert self._child
        child, self._child = self._child, None
        try:
            summary: job.LearningSummary | None = child.result()
        except ReviewError as error:
            if not self._cancelled:
                return self._banners.post(_TOPIC, f"Learning failed. {error}", "error")
            summary = None
        if summary is None:
            self._banners.post(_TOPIC, "Learning was stopped. Started again, it goes on from there.", "info")
            return
        self.learnt.emit()
        doubt = "" if summary.trusted else ", but the model can't be trusted everywhere"
        self._banners.post(
            _TOPIC,
            f"Learning has ended{doubt}. Its proposals are shown.",
            "warning" if doubt else "info",
            {"Precision and recall…": lambda: show_text(self._banners, "What was learnt", summary.text)},
        )
