"""Get a dataset to open: a chosen folder, the demo, an import or a merge. The reading is done in a thread."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.review.index.index import Listed
from hbb2obb_gui.review.opening import Request, begin_review, forget_unset_options, options_in_use
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.store.settings import HBB_DIR, POSITION
from hbb2obb_gui.ui.canvas.loader import Decoding
from hbb2obb_gui.ui.jobs import QtJob
from hbb2obb_gui.ui.remedies import BUTTONS
from hbb2obb_gui.ui.shell.banners import Banners
from hbb2obb_gui.ui.widgets import open_dialog

FIRST_LISTED = 500  # So many images are listed at once, so that the keys work before the index has them all.
_TOPIC = "opening"


class Opened:
    """A review that has no window yet. Its notices wait until there are banners to show them."""

    def __init__(self, request: Request, is_scratch: bool = False) -> None:
        self.request, self.is_scratch = replace(request, only_if_quick=False), is_scratch
        self._waiting: list[str] = []
        self._show: Callable[[str], None] = self._waiting.append
        self.review = begin_review(request, lambda text: self._show(text))
        images = list(islice(self.review.dataset.iter_images(), FIRST_LISTED))
        self.first_listed = Listed(images, len(images) < FIRST_LISTED, self.review.dataset.notices)
        self.first_image = image = self._first_image()
        self.begun = {image: Decoding(self.review.dataset.image_path(image))}
        self.begun[image].start()  # It decodes while the window is built.

    def show_notices_in(self, banners: Banners) -> None:
        self._show = banners.announced.emit
        for text in self._waiting:
            banners.announce(text)

    def request_again(self) -> Request:
        """For the same files. The other settings may have changed since, and the dataset remembers those."""
        return replace(
            self.request,
            detector={"trust_model": self.review.settings.detector.trust_model},
            predictions=None,
            class_map=None,
            conf=None,
            merge_iou=None,
            appearance=None,
            ignore_classes=None,
            annotator=self.review.store.journal.author,
        )

    def _first_image(self) -> str:
        dataset, remembered = self.review.dataset, POSITION.get(self.review.store)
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
        from hbb2obb_gui.dataset.unread_labels import foreign_format

        if found := foreign_format(request.data):
            return NeedsImport(request.data, found)
        raise


class Opener(QObject):
    opened = Signal(object)  # Opened.
    undo_wanted = Signal(int)  # The number of the restore point to go back to.

    def __init__(self, window: QWidget, banners: Banners, may_leave: Callable[[], bool]) -> None:
        super().__init__(window)
        self._window, self._banners, self._may_leave = window, banners, may_leave
        self._job: QtJob | None = None
        self._failed: Request | None = None
        self.options = Request(Path())  # From a command line that named no dataset: for the next one opened.

    def stop(self) -> None:
        if self._job:
            self._job.stop()

    def choose_folder(self, near: Dataset | None) -> None:
        from PySide6.QtWidgets import QFileDialog

        start = str(near.root.parent) if near else ""
        if folder := QFileDialog.getExistingDirectory(self._window, "Open a dataset", start):
            self.open_folder(Path(folder))

    def open_folder(self, data: Path) -> None:
        self._open(replace(self.options, data=data))

    def open_label_set(self, opened: Opened, hbb_dir: Path | None) -> None:
        if hbb_dir is None:
            HBB_DIR.set(opened.review.store, "")
        self._open(replace(opened.request_again(), hbb_dir=hbb_dir), opened.is_scratch)

    def reopen_rewritten(self, opened: Opened, more: str) -> None:
        """After a remap, a collect or a restore. Then say what was done and `more`, and offer to undo it."""
        point = opened.review.store.history.newest_point()
        text = f"Done: {point.description}. {more}To undo it, go back to restore point {point.number}."
        undo = {"Undo it…": partial(self.undo_wanted.emit, point.number)}
        tell = partial(self._banners.post, _TOPIC, text, "info", undo)
        self._open(opened.request_again(), opened.is_scratch, tell)

    def edit_options(self, current: Opened | None) -> None:
        """Of the dataset that a banner says has failed to open; else of the open one, or of the next."""
        from hbb2obb_gui.ui.dialogs.dataset_options import DatasetOptionsDialog

        if not self._may_leave():  # Edits are saved in the units and the folder that they were made for.
            return
        failed = self._failed if _TOPIC in self._banners.notices else None
        opened = None if failed else current
        request = options_in_use(opened.request_again(), opened.review) if opened else failed or self.options
        dialog = open_dialog(DatasetOptionsDialog(self._window, request, bool(opened)))
        dialog.chosen.connect(partial(self._open_with_options, opened))

    def open_demo(self) -> None:
        from hbb2obb_gui.tasks.demo import demo_request

        self._start("the demo", lambda: open_or_recognise(demo_request(), is_scratch=True))

    def import_dataset(self, source: Path | None = None) -> None:
        from hbb2obb_gui.ui.dialogs.exchange import ImportDialog

        open_dialog(ImportDialog(self._window, source)).open_requested.connect(self.open_folder)

    def merge_datasets(self, first: Review | None) -> None:
        from hbb2obb_gui.ui.dialogs.exchange import MergeDialog

        open_dialog(MergeDialog(self._window, first)).open_requested.connect(self.open_folder)

    def take(self, result: Opened | NeedsImport, then: Callable[[], None] | None = None) -> None:
        self._banners.clear(_TOPIC)
        self._failed = None
        if isinstance(result, NeedsImport):
            what = f"{result.data} is a {result.format_name} dataset."
            offer = {BUTTONS["import"]: partial(self.import_dataset, result.data)}
            self._banners.post(_TOPIC, f"{what} To review it, import it into a new folder.", "info", offer)
        elif self._may_leave():  # The annotator may have gone on working meanwhile.
            self.options = Request(Path())
            self.opened.emit(result)
            if then:
                then()
        else:
            result.review.close()

    def _open_with_options(self, opened: Opened | None, request: Request) -> None:
        if opened:
            forget_unset_options(request, opened.review.store)
        self._open(request, bool(opened and opened.is_scratch))

    def _open(
        self, request: Request, is_scratch: bool = False, then: Callable[[], None] | None = None
    ) -> None:
        self._start(str(request.data), partial(open_or_recognise, request, is_scratch), request, then)

    def _start(
        self,
        name: str,
        read: Callable[[], Opened | NeedsImport],
        request: Request | None = None,
        then: Callable[[], None] | None = None,
    ) -> None:
        self.stop()
        self._banners.post(_TOPIC, f"Opening {name}…", "info")
        self._job = QtJob(self, lambda progress: read())
        self._job.succeeded.connect(lambda result: self.take(result, then))
        self._job.failed.connect(partial(self._show_failure, request))
        self._job.start()

    def _show_failure(self, request: Request | None, message: str) -> None:
        self._failed = request
        self._banners.post(_TOPIC, message, "error")
