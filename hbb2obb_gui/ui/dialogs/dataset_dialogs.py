"""Open the dialogs that work on the dataset. Each is imported when it is first needed, for a quick launch."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QInputDialog, QWidget

from hbb2obb_gui.core.preferences import Preferences
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.review.opening import Request
from hbb2obb_gui.review.settings import remembered_settings
from hbb2obb_gui.store.settings import OWN_ANNOTATOR
from hbb2obb_gui.ui.commands.dispatcher import Handlers
from hbb2obb_gui.ui.review.controller import Controller
from hbb2obb_gui.ui.review.detecting import Detecting
from hbb2obb_gui.ui.review.saving import Saving
from hbb2obb_gui.ui.shell.banners import Banners
from hbb2obb_gui.ui.widgets import ask, open_dialog

if TYPE_CHECKING:
    from hbb2obb_gui.ui.review.long_jobs import Learning, Orienting


class DatasetDialogs(QObject):
    classes_changed = Signal()
    rewritten = Signal(str)  # The dataset has to be opened again. The text adds to what its banner says.
    open_requested = Signal(Path)
    label_set_chosen = Signal(object)  # A path, or None for the labels that are found without one.
    fits_chosen = Signal(Path)
    audit_begun = Signal()
    renamed = Signal()

    def __init__(
        self,
        parent: QWidget,
        request: Request,
        controller: Controller,
        detecting: Detecting,
        saving: Saving,
        banners: Banners,
    ) -> None:
        super().__init__(parent)
        self._parent, self._controller, self._review = parent, controller, controller.review
        self._detecting, self._saving, self._banners = detecting, saving, banners
        self._request = request
        self.learning: Learning | None = None
        self.orienting: Orienting | None = None
        detecting.needs_class_map.connect(self._class_map)
        detecting.model_wanted.connect(self._model)
        controller.audited.connect(self._audit, Qt.ConnectionType.QueuedConnection)

    def handlers(self) -> Handlers:
        return {
            "model": self._model,
            "class_map": self._class_map,
            "classes": self._classes,
            "report": self._report,
            "prune": self._prune,
            "remap": self._once_saved(self._remap),
            "revert": self._once_saved(self._revert),
            "restore": self.restore,
            "label_folder": self._once_saved(self._label_folder),
            "export": self._once_saved(self._export),
            "learn": self._once_saved(self._learn),
            "orient": self._once_saved(self._orient),
            "split": self._once_saved(self._split),
            "collect": self._once_saved(self._collect),
            "audit": self._audit,
            "annotator": self._annotator,
        }

    def stop(self) -> None:
        for work in filter(None, (self.learning, self.orienting)):
            work.stop()

    def pick_class(self, present: int, then: Callable[[int], None]) -> None:
        from hbb2obb_gui.ui.dialogs.class_picker import ClassPicker

        names = self._review.dataset.names.by_id or {n: str(n) for n in self._controller.index.class_counts()}
        picker = ClassPicker(
            self._parent,
            names,
            self._controller.class_colours,
            not self._review.dataset.names.by_id,
            present,
        )
        picker.picked.connect(then)
        # Detections that arrive meanwhile must not change which finding gets the class.
        self._controller.hold_still(True)
        open_dialog(picker).finished.connect(lambda: self._controller.hold_still(False))

    def restore(self, point: int | None = None) -> None:
        """Ask whether to take the whole dataset back to a restore point: by default, to the newest."""
        from hbb2obb_gui.ui.dialogs.revert import RevertDialog

        def in_thread(task: Callable[[], object]) -> object:
            return self._controller.wait_for(lambda progress: task())

        if self._saving.save(asked=self._review.documents.dirty):
            dialog = RevertDialog(self._parent, self._review, None, in_thread, point)
            open_dialog(dialog).accepted.connect(lambda: self.rewritten.emit(""))

    def _label_folder(self) -> None:
        dataset, predictions = self._review.dataset, self._review.settings.predictions
        found = self._controller.wait_for(lambda progress: dataset.other_label_sets())
        choices = {
            f"{dataset.relative(path)} ({format.title})": None if dataset.choice.is_usual(path) else path
            for path, format in found.items()
            if str(path.resolve()) != predictions
        }
        if not choices:
            return self._controller.said.emit(
                "No other labels were found. File → Dataset options can browse for some"
            )
        dialog = QInputDialog(self._parent)
        dialog.setWindowTitle("Label folder")
        dialog.setLabelText("Review other labels of these images. Each folder has its own decisions.")
        dialog.setComboBoxItems(list(choices))
        dialog.setTextValue(next(iter(choices)))
        open_dialog(dialog).textValueSelected.connect(lambda text: self.label_set_chosen.emit(choices[text]))

    def _once_saved(self, show: Callable[[], None]) -> Callable[[], None]:
        """For the jobs that read the label files themselves."""
        return lambda: show() if self._saving.save(asked=self._review.documents.dirty) else None

    def _model(self, model: str | None = None) -> None:
        from hbb2obb_gui.ui.dialogs.model import ModelDialog

        open_dialog(ModelDialog(self._parent, self._review, model)).chosen.connect(self._detecting.start)

    def _class_map(self) -> None:
        from hbb2obb_gui.ui.dialogs.class_map_editor import ClassMapEditor

        if self._review.comparer.source is None:
            return self._controller.said.emit("There is no detector yet whose classes could be mapped")
        editor = ClassMapEditor(self._parent, self._review, list(self._controller.index.images))
        open_dialog(editor).accepted.connect(self.classes_changed)

    def _prune(self) -> None:
        source, store, say = self._review.comparer.source, self._review.store, self._controller.said.emit
        if source is None:
            return say("No detector is ready, so it isn't known which detections are in use")
        if store.locks.others_alive():
            return say("Another window or command has this dataset open, and may be using them")
        detectors, size = store.cache.unused(source.fingerprint)
        if not detectors:
            return say("The store holds no other detector's detections")
        others = counted(detectors, "other model or setting", "other models or settings")
        what = f"the detections of {others} ({max(size / 1e6, 0.1):,.1f} MB)"
        question = (
            f"Remove {what}? Labels and decisions stay. A model would have to run again, "
            "and learnt detections would have to be learnt again."
        )
        if ask(self._parent, "Remove detections", question, ["Remove", "Cancel"], default=1) == "Remove":
            self._controller.wait_for(lambda progress: store.cache.remove_unused(source.fingerprint))
            say(f"Removed {what}")

    def _classes(self) -> None:
        from hbb2obb_gui.ui.dialogs.class_editor import ClassEditor

        editor = ClassEditor(
            self._parent,
            self._review,
            self._controller.index,
            self._controller.class_colours,
            self._controller.wait_for,
        )
        open_dialog(editor).changed.connect(self.classes_changed)

    def _remap(self) -> None:
        from hbb2obb_gui.ui.dialogs.remap import RemapDialog

        dialog = open_dialog(RemapDialog(self._parent, self._review, self._controller.index))
        self._controller.indexing.hold(True)  # Its thread changes the documents.
        dialog.finished.connect(lambda: self._controller.indexing.hold(False))
        dialog.remapped.connect(lambda: self.rewritten.emit(""))

    def _reverted(self) -> None:
        self._controller.run(self._controller.cursor.start_afresh)
        self._controller.said.emit("Reverted the image")

    def _revert(self) -> None:
        from hbb2obb_gui.ui.dialogs.revert import RevertDialog

        open_dialog(
            RevertDialog(
                self._parent, self._review, self._controller.cursor.image, self._controller.with_files
            )
        ).accepted.connect(self._reverted)

    def _report(self) -> None:
        from hbb2obb_gui.ui.dialogs.report import ReportDialog

        open_dialog(ReportDialog(self._parent, self._review))

    def _export(self) -> None:
        from hbb2obb_gui.ui.dialogs.exchange import ExportDialog

        open_dialog(ExportDialog(self._parent, self._review)).open_requested.connect(self.open_requested)

    def _split(self) -> None:
        from hbb2obb_gui.ui.dialogs.exchange import SplitDialog

        open_dialog(SplitDialog(self._parent, self._review))

    def _collect(self) -> None:
        from hbb2obb_gui.ui.dialogs.exchange import CollectDialog

        open_dialog(CollectDialog(self._parent, self._controller)).collected.connect(
            self.rewritten, Qt.ConnectionType.QueuedConnection
        )

    def _audit(self) -> None:
        from hbb2obb_gui.ui.dialogs.audit import AuditDialog

        if not self._controller.index.is_complete:
            return self._controller.said.emit("The images are still being compared. Try again in a moment")
        open_dialog(AuditDialog(self._parent, self._controller)).accepted.connect(self.audit_begun)

    def _annotator(self) -> None:
        dialog = QInputDialog(self._parent)
        dialog.setWindowTitle("Your name")
        dialog.setLabelText("Your decisions and edits carry this name from now on.")
        dialog.setTextValue(self._review.store.journal.author)
        open_dialog(dialog).textValueSelected.connect(self._rename)

    def _rename(self, name: str) -> None:
        if name := name.strip():
            store = self._review.store
            store.journal.author = name
            Preferences().set(annotator=name)
            if OWN_ANNOTATOR.get(store):
                OWN_ANNOTATOR.set(store, name)
            self.renamed.emit()

    def _learn(self) -> None:
        from hbb2obb_gui.ui.dialogs.long_jobs import LearnDialog
        from hbb2obb_gui.ui.review.long_jobs import Learning

        if self.learning is None:
            self.learning = Learning(self, self._request, self._banners)
            self.learning.learnt.connect(self._use_learnt)
        if self.learning.is_running:
            self._controller.said.emit("Learning is under way already")
        else:
            dialog = LearnDialog(self._parent, self._review.settings.detector.models_dir)
            open_dialog(dialog).chosen.connect(self.learning.start)

    def _orient(self) -> None:
        from hbb2obb_gui.ui.dialogs.long_jobs import OrientDialog
        from hbb2obb_gui.ui.review.long_jobs import Orienting

        if self.orienting is None:
            self.orienting = Orienting(self, self._request, self._banners)
            self.orienting.progressed.connect(self._detecting.show_other_work)
            self.orienting.review_wanted.connect(self.fits_chosen)
        if self.orienting.is_running:
            self._controller.said.emit("Oriented boxes are being made already")
        else:
            open_dialog(OrientDialog(self._parent, self._review)).chosen.connect(self.orienting.start)

    def _use_learnt(self) -> None:
        review = self._review
        learned = remembered_settings(review.store, review.dataset.root, review.settings.of_fits).learned
        detector = review.settings.detector.for_another_model()
        self._detecting.start(
            replace(review.settings, detector=detector, learned=learned, predictions=None, class_map=None)
        )
