"""Run `orient` in a process of its own while the review goes on."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from hbb2obb_gui.crash_log import explained
from hbb2obb_gui.errors import ReviewError
from hbb2obb_gui.orient import job
from hbb2obb_gui.orient.models import SamChoice
from hbb2obb_gui.processes import Child
from hbb2obb_gui.review.opening import Request
from hbb2obb_gui.ui.jobs import Listener
from hbb2obb_gui.ui.shell.banners import Banners

_TOPIC = "orienting"


class Orienting(Listener):
    progressed = Signal(str, int, int)  # The stage, and its steps; no stage once it is over.
    review_wanted = Signal(Path)

    def __init__(self, parent: QObject, request: Request, banners: Banners) -> None:
        super().__init__(parent)
        self._request, self._banners = request.of_dataset(), banners
        self._child: Child | None = None
        self._cancelled = False

    @property
    def is_running(self) -> bool:
        return self._child is not None

    def start(self, out: Path, model: SamChoice) -> None:
        self._cancelled = False
        try:
            self._child = Child(
                job.__name__,
                *(self._request, out, model),
                hear=partial(self.post, self._hear),
                ended=partial(self.post, self._ended),
                low_priority=True,
            )
        except OSError as error:
            return self._banners.post(_TOPIC, f"Orienting could not start: {explained(error)}", "error")
        self._banners.post(_TOPIC, f"Making oriented boxes in {out.name}…", "info", {"Stop": self._cancel})

    def stop(self) -> None:
        super().stop()
        if self._child:
            self._child.stop(job.WRITING_SECONDS)

    def _cancel(self) -> None:
        if self._child:
            self._cancelled = True
            self._child.cancel()

    def _hear(self, news: tuple[str, int, int] | str) -> None:
        if isinstance(news, str):
            self._banners.post(news, news, "info")
        else:
            self.progressed.emit(*news)

    def _ended(self) -> None:
        assert self._child
        child, self._child = self._child, None
        self.progressed.emit("", 0, 0)
        try:
            made: job.Oriented = child.result()
        except ReviewError as error:
            if self._cancelled:
                return self._banners.post(
                    _TOPIC, "Orienting was stopped. Started again, it goes on from there.", "info"
                )
            return self._banners.post(_TOPIC, f"No oriented boxes were made. {error}", "error")
        offer = {"Review the fits": partial(self.review_wanted.emit, made.folder)}
        self._banners.post(_TOPIC, made.text.replace("\n", " "), "info", offer)
