"""Judge the boxes by their pixels, in a process of its own, while the review goes on."""

from functools import partial

from PySide6.QtCore import QObject, Signal

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.processes import Child
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.review.stored_looks import Judged
from hbb2obb_gui.ui.commands.dispatcher import Dispatcher
from hbb2obb_gui.ui.commands.table import COMMANDS
from hbb2obb_gui.ui.jobs import Listener
from hbb2obb_gui.ui.review.controller import Controller
from hbb2obb_gui.ui.shell.banners import Banners

JUDGE_BY_APPEARANCE = COMMANDS["appearance"].title
_TOPIC, _TWINS = "appearance", "near-identical images"


class Appearance(Listener):
    progressed = Signal(str, int, int)  # The stage, and its steps; no stage once it is over.

    def __init__(
        self, parent: QObject, controller: Controller, banners: Banners, dispatcher: Dispatcher
    ) -> None:
        super().__init__(parent)
        self._controller, self._session, self._banners = controller, controller.session, banners
        self._actions = dispatcher.actions
        self._child: Child | None = None
        self._has_run = False  # One pass seeks near-identical images, even with appearance turned off.
        self._is_outdated = False  # The detections or the classes have changed since the running pass began.

    def set_wanted(self, wanted: bool) -> None:
        self._session.looks.want(wanted)
        self._banners.clear(_TOPIC)
        if not wanted:
            self._end_child()
            self._use(Judged(problems=self._session.looks.judged.problems))
        self.start()

    def start(self) -> None:
        """Call it again whenever the detections or the classes change. Only new crops cost time."""
        session = self._session
        self._actions["appearance"].setChecked(wanted := session.looks.is_wanted)
        self._is_outdated = self._child is not None
        seeks_twins = not self._has_run and session.dataset.split_of(self._controller.cursor.image)
        if (wanted or seeks_twins) and not self._child and not self.stopping.is_set():
            self._has_run = True
            arguments = (
                session.dataset,
                session.store.folder,
                session.criteria,
                wanted,
                session.looks.may_download,
            )
            try:
                self._child = Child(
                    "hbb2obb_gui.review.appearance.judging",
                    *arguments,
                    hear=partial(self.post, self._hear),
                    ended=partial(self.post, self._ended),
                    low_priority=True,
                )
            except OSError as error:
                self._use(Judged.failure(f"{error}."))

    def stop(self) -> None:
        super().stop()
        self._end_child()

    def _end_child(self) -> None:
        child, self._child = self._child, None
        if child:
            child.stop()
            self.progressed.emit("", 0, 0)

    def _hear(self, news: tuple[str, int, int]) -> None:
        if self._child:
            self.progressed.emit(*news)

    def _ended(self) -> None:
        if not (child := self._child) or child.running:
            return
        self._end_child()
        try:
            self._use(child.result())
        except ReviewError as error:
            return self._use(Judged.failure(error))
        if self._is_outdated:
            self.start()

    def _use(self, judged: Judged) -> None:
        controller, before = self._controller, self._session.looks.judged
        self._session.use_looks(judged)
        if self._session.looks.key != before.key:
            controller.run(controller.cursor.rules_changed)
            controller.indexing.start_over()
        if judged.notice and not judged.key and self._session.looks.is_wanted:
            self._banners.post(
                _TOPIC, judged.notice, "warning", {JUDGE_BY_APPEARANCE: partial(self.set_wanted, True)}
            )
        elif judged.notice and judged.key and judged.notice != before.notice:
            self._banners.post(_TOPIC, judged.notice, "info")
        if judged.problems and judged.problems != before.problems:
            images = counted(len(judged.problems), "held-out image is", "held-out images are")
            text = f"{images} near-identical to one in train, which flatters a model's scores."
            self._banners.post(_TWINS, text, "warning", {"List them…": self._actions["problems"].trigger})
