"""Get a dataset to open: a chosen folder, the demo, an import or a merge. The reading is done in a thread."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.errors import InputError
from hbb2obb_gui.index.index import Listed
from hbb2obb_gui.review.opening import Request, open_session
from hbb2obb_gui.ui.canvas.decoding import Decoding
from hbb2obb_gui.ui.jobs import Job
from hbb2obb_gui.ui.shell.banners import Banners
from hbb2obb_gui.ui.widgets import open_dialog

FIRST_LISTED = 500
_TOPIC = "opening"


class Opened:
    """A session that has no window yet. Its notices wait until there are banners to show them."""

    def __init__(self, request: Request, is_scratch: bool = False) -> None:
        self.request, self.is_scratch = replace(request, only_if_quick=False), is_scratch
        self._waiting: list[str] = []
        self._show: Callable[[str], None] = self._waiting.append
        self.session = open_session(request, lambda text: self._show(text))
        images = list(islice(self.session.dataset.iter_images(), FIRST_LISTED))  # So that the keys work.
        self.first_listed = Listed(images, len(images) < FIRST_LISTED, self.session.dataset.notices)
        self.first_image = image = self._first_image()
        self.begun = {image: Decoding(self.session.dataset.image_path(image))}
        self.begun[image].start()  # It decodes while the window is built.

    def show_notices_in(self, banners: Banners) -> None:
        self._show = banners.announced.emit
        for text in self._waiting:
            banners.announce(text)

    def _first_image(self) -> str:
        dataset, remembered = self.session.dataset, self.session.store.setting("position")
        if not dataset.start_image and remembered and dataset.image_path(remembered).is_file():
            return str(remembered)
        return dataset.start_image or self.first_listed.images[0]


class NeedsImport(NamedTuple):
    """A dataset that has to be imported first."""

    data: Path
    format_name: str


def open_or_recognise(request: Request, is_scratch: bool = False) -> Opened | NeedsImport:
    try:
        return Opened(request, is_scratch)
    except InputError:
        from hbb2obb_gui.dataset.exchange.recognise import foreign_format

        if found := foreign_format(request.data):
            return NeedsImport(request.data, found)
        raise


class Opener(QObject):
    opened = Signal(object)  # Opened.

    def __init__(self, window: QWidget, banners: Banners, may_leave: Callable[[], bool]) -> None:
        super().__init__(window)
        self._window, self._banners, self._may_leave = window, banners, may_leave
        self._job: Job | None = None
        self._news = ""  # To tell once the dataset is open again.
        self.options = Request(Path())  # From a command line that named no dataset: for the next one opened.

    def stop(self) -> None:
        if self._job:
            self._job.stop()

    def choose_folder(self, near: Dataset | None) -> None:
        start = str(near.root.parent) if near else ""
        if folder := QFileDialog.getExistingDirectory(self._window, "Open a dataset", start):
            self.open_folder(Path(folder))

    def open_folder(self, data: Path) -> None:
        self._open(str(data), lambda: replace(self.options, data=data))

    def open_label_set(self, opened: Opened, hbb_dir: Path | None) -> None:
        if hbb_dir is None:
            opened.session.store.remember("hbb_dir", "")
        self.reopen(opened, request=replace(opened.request, hbb_dir=hbb_dir))

    def reopen(self, opened: Opened, news: str = "", request: Request | None = None) -> None:
        """With the same files, and the settings as the dataset now remembers them."""
        self._news = news
        trust = {"trust_model": opened.session.settings.detector.trust_model}
        again = replace(
            request or opened.request,
            detector=trust,
            predictions=None,
            class_map=None,
            conf=None,
            merge_iou=None,
            annotator=opened.session.store.journal.author,
        )
        self._open(str(again.data), lambda: again, opened.is_scratch)

    def open_demo(self) -> None:
        from hbb2obb_gui.demo.scratch import demo_request

        self._open("the demo", demo_request, is_scratch=True)

    def import_dataset(self, source: Path | None = None) -> None:
        from hbb2obb_gui.ui.dialogs.exchange import ImportDialog

        open_dialog(ImportDialog(self._window, source)).open_requested.connect(self.open_folder)

    def merge_datasets(self, first: Dataset | None) -> None:
        from hbb2obb_gui.ui.dialogs.exchange import MergeDialog

        open_dialog(MergeDialog(self._window, first)).open_requested.connect(self.open_folder)

    def take(self, result: Opened | NeedsImport) -> None:
        self._banners.clear(_TOPIC)
        if isinstance(result, NeedsImport):
            text = (
                f"{result.data} is a {result.format_name} dataset. To review it, import it into a new folder."
            )
            self._banners.post(
                _TOPIC, text, "info", {"Import it…": partial(self.import_dataset, result.data)}
            )
        elif self._may_leave():  # The annotator may have gone on working meanwhile.
            self.options = Request(Path())
            self.opened.emit(result)
            if self._news:
                self._banners.post(_TOPIC, self._news, "info")
                self._news = ""
        else:
            result.session.close()

    def _open(self, name: str, make_request: Callable[[], Request], is_scratch: bool = False) -> None:
        self.stop()
        self._banners.post(_TOPIC, f"Opening {name}…", "info")
        self._job = Job(self, lambda progress: open_or_recognise(make_request(), is_scratch))
        self._job.succeeded.connect(self.take)
        self._job.failed.connect(lambda message: self._banners.post(_TOPIC, message, "error"))
        self._job.start()
