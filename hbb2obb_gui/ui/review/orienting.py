"""Run `orient` in a process of its own while the review goes on."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal

from hbb2obb_gui.tasks.orient import job
from hbb2obb_gui.tasks.orient.models import SamChoice
from hbb2obb_gui.ui.review.long_job import LongJob


class Orienting(LongJob):
    TITLE, COMMAND, STOPPING_SECONDS = "Orienting", "orient", job.WRITING_SECONDS
    progressed = Signal(str, int, int)  # The stage, and its steps; no stage once it is over.
    review_wanted = Signal(Path)

    def start(self, out: Path, model: SamChoice) -> None:
        self._run(job.__name__, f"Making oriented boxes in {out.name}…", out, model, low_priority=True)

    def _advanced(self, news: tuple[str, int, int]) -> None:
        self.progressed.emit(*news)

    def _ended(self) -> None:
        self.progressed.emit("", 0, 0)
        super()._ended()

    def _succeeded(self, made: job.Oriented) -> None:
        offer = {"Review the fits": partial(self.review_wanted.emit, made.folder)}
        self._tell(made.text, "info", offer)
