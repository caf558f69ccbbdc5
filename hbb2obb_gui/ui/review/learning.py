"""Run `learn` in a process of its own while the review goes on."""

from PySide6.QtCore import Signal

from hbb2obb_gui.core.words import duration
from hbb2obb_gui.tasks.learn import job
from hbb2obb_gui.tasks.learn.progress import Forecast
from hbb2obb_gui.tasks.learn.run import LearnOptions
from hbb2obb_gui.ui.dialogs.messages import show_text
from hbb2obb_gui.ui.review.long_job import LongJob

_UNDER_WAY = "Learning from these labels:"


class Learning(LongJob):
    TITLE, COMMAND, STOPPING_SECONDS = "Learning", "learn", job.TIDYING_SECONDS
    learnt = Signal()

    def start(self, options: LearnOptions, minutes: float) -> None:
        self._run(job.__name__, f"{_UNDER_WAY} starting…", options, minutes)

    def _advanced(self, news: Forecast) -> None:
        self._show(f"{_UNDER_WAY} {news.done:.0%}, about {duration(news.seconds_left)} left. {news.text}")

    def _succeeded(self, summary: job.LearningSummary) -> None:
        self.learnt.emit()
        doubt = "" if summary.trusted else ", but the model can't be trusted everywhere"
        self._tell(
            f"Learning has ended{doubt}. Its proposals are shown.",
            "warning" if doubt else "info",
            {"Precision and recall…": lambda: show_text(self._banners, "What was learnt", summary.text)},
        )
