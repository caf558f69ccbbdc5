"""Tell the annotator what is wrong with the dataset's files, or with the image on screen."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.errors import Problem
from hbb2obb_gui.findings.compare import NONE
from hbb2obb_gui.store.changes import ORPHAN, WHOLE_IMAGE, Change, Decision, Verdict
from hbb2obb_gui.ui.jobs import Job
from hbb2obb_gui.ui.review.controller import Desk
from hbb2obb_gui.ui.shell.banners import Banners
from hbb2obb_gui.ui.widgets import open_dialog
from hbb2obb_gui.words import counted, listed

_IMAGE, _ORPHANS, _LABELS = "this image", "orphans", "no labels"


class Notices(QObject):
    label_folder_chosen = Signal(Path)
    import_chosen = Signal(Path)

    def __init__(self, parent: QWidget, desk: Desk, banners: Banners) -> None:
        super().__init__(parent)
        self._parent, self._desk, self._banners = parent, desk, banners
        self._shown: list[Problem] = []
        self._orphans: dict[str, bool] | None = None
        self._told: set[str] = set()
        self._search = Job(self, lambda progress: _labels_elsewhere(desk.session.dataset))
        self._search.succeeded.connect(self._offer_labels)
        desk.changed.connect(self._show_image_problems)
        desk.surveyor.checked.connect(self._orphans_found)
        desk.queue_entered.connect(self._show_orphans)
        desk.surveyor.listed.connect(self._show_dataset_notices)
        self._show_dataset_notices()

    def start(self) -> None:
        if not self._desk.session.dataset.has_labels:
            self._search.start()

    def stop(self) -> None:
        self._search.stop()

    def show_all_problems(self) -> None:
        from hbb2obb_gui.ui.dialogs.problems import ProblemsDialog

        desk = self._desk
        entries: list[tuple[str | None, str]] = [(None, notice) for notice in desk.session.dataset.notices]
        entries += [(None, f"{file}: this label file has no image.") for file in self._orphans or ()]
        entries += [(image, str(problem)) for image, problem in desk.survey.problems_by_image()]
        open_dialog(ProblemsDialog(self._parent, entries, desk.survey_done)).chosen.connect(desk.open)

    def _show_dataset_notices(self) -> None:
        for notice in self._desk.session.dataset.notices:
            if notice not in self._told:
                self._told.add(notice)
                self._banners.announce(notice)

    def _show_image_problems(self) -> None:
        problems = self._desk.review.problems
        if problems == self._shown:
            return
        self._shown = problems
        if not problems:
            return self._banners.clear(_IMAGE)
        locked, first = self._desk.review.document.locked, problems[0]
        more = f" (and {len(problems) - 1:,} more)" if len(problems) > 1 else ""
        choices = {"Show all…": self.show_all_problems} if more else {}
        self._banners.post(_IMAGE, f"{locked or first}{more}", "error" if locked else "warning", choices)

    def _orphans_found(self, orphans: dict[str, bool]) -> None:
        if self._orphans is None:
            self._orphans = orphans
            self._queue_orphans([file for file, dismissed in orphans.items() if not dismissed])

    def _queue_orphans(self, files: list[str]) -> None:
        self._desk.queue.orphans = files
        self._desk.surveyed.emit()
        self._show_orphans()

    def _show_orphans(self) -> None:
        """They head the queue, as a banner: there is no image to show them on."""
        if not (waiting := self._desk.queue.orphans):
            return self._banners.clear(_ORPHANS)
        files = counted(len(waiting), "label file has", "label files have")
        choices = {"Show all…": self.show_all_problems, "Keep, and don't ask again": self._keep_orphans}
        self._banners.post(_ORPHANS, f"{files} no image: {listed(waiting, 3)}.", "warning", choices)

    def _keep_orphans(self) -> None:
        files, kept = self._desk.queue.orphans, (Decision(ORPHAN, Verdict.REJECT, WHOLE_IMAGE, NONE),)
        description = f"Kept {counted(len(files), 'label file')} with no image"
        self._desk.session.commit(description, [Change(file, added=kept) for file in files])
        self._queue_orphans([])

    def _offer_labels(self, found: tuple[Path | None, str | None]) -> None:
        dataset, (folder, foreign) = self._desk.session.dataset, found
        choices: dict[str, Callable[[], object]] = {}
        text = "No labels were found for these images."
        if folder:
            text += f" {dataset.relative(folder)} holds box files named like them."
            choices["Use that folder"] = lambda: self.label_folder_chosen.emit(folder)
        if foreign:
            text += f" {dataset.root.name} holds {foreign} annotations."
            choices["Import it…"] = lambda: self.import_chosen.emit(dataset.root)
        if choices:
            self._banners.post(_LABELS, text, "warning", choices)


def _labels_elsewhere(dataset: Dataset) -> tuple[Path | None, str | None]:
    from hbb2obb_gui.dataset.exchange.recognise import foreign_format

    return dataset.suggest_label_folder(), foreign_format(dataset.root)
