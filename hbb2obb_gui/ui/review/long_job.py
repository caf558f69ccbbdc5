"""A command that runs in a process of its own while the review goes on, with a banner that can stop it."""

from functools import partial
from typing import Any, ClassVar

from PySide6.QtCore import QObject

from hbb2obb_gui.core.crash_log import explained
from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.processes import Child
from hbb2obb_gui.review.opening import Request
from hbb2obb_gui.ui.jobs import Listener
from hbb2obb_gui.ui.shell.banners import Banners, Choices


class LongJob(Listener):
    TITLE: ClassVar[str]  # Such as "Learning".
    COMMAND: ClassVar[str]  # The one that opens its dialog.
    STOPPING_SECONDS: ClassVar[float]  # The time that the process gets to end by itself.

    def __init__(self, parent: QObject, request: Request, banners: Banners) -> None:
        super().__init__(parent)
        self._request, self._banners = request.of_dataset(), banners
        self._child: Child | None = None
        self._cancelled = False

    @property
    def is_running(self) -> bool:
        return self._child is not None

    def stop(self) -> None:
        super().stop()
        if self._child:
            self._child.stop(self.STOPPING_SECONDS)

    def _advanced(self, news: Any) -> None:
        raise NotImplementedError

    def _succeeded(self, result: Any) -> None:
        raise NotImplementedError

    def _run(self, module: str, text: str, *arguments: object, low_priority: bool = False) -> None:
        self._cancelled = False
        hear, ended = partial(self.post, self._hear), partial(self.post, self._ended)
        try:
            self._child = Child(
                module, self._request, *arguments, hear=hear, ended=ended, low_priority=low_priority
            )
        except OSError as error:
            return self._tell(f"{self.TITLE} could not start: {explained(error)}", "error")
        self._show(text)

    def _tell(self, text: str, level: str, choices: Choices | None = None) -> None:
        self._banners.post(self.TITLE.lower(), text, level, choices, model_command=self.COMMAND)

    def _show(self, text: str) -> None:
        self._tell(text, "info", {"Stop": self._cancel})

    def _cancel(self) -> None:
        if self._child:
            self._cancelled = True
            self._child.cancel()

    def _hear(self, news: object) -> None:
        if isinstance(news, str):
            self._banners.post(news, news, "info", model_command=self.COMMAND)
        else:
            self._advanced(news)

    def _ended(self) -> None:
        assert self._child
        child, self._child, result = self._child, None, None
        try:
            result = child.result()
        except ReviewError as error:
            if not self._cancelled:
                return self._tell(f"{self.TITLE} failed. {error}", "error")
        if result is None:
            self._tell(f"{self.TITLE} was stopped. Started again, it goes on from there.", "info")
        else:
            self._succeeded(result)
