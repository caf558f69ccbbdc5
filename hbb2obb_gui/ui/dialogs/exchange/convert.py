"""The import and export dialogs."""

from pathlib import Path

from PySide6.QtWidgets import QWidget

from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.discovery.roots import absolute
from hbb2obb_gui.dataset.exchange.collection import Summary
from hbb2obb_gui.dataset.exchange.exporting import EXPORT_FORMATS, export_dataset
from hbb2obb_gui.dataset.exchange.importing import import_dataset
from hbb2obb_gui.dataset.exchange.recognise import ANNOTATION_SUFFIXES, FORMAT_NAMES
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.tasks.training_data import training_dataset_of
from hbb2obb_gui.ui.dialogs.exchange.base import ExchangeDialog, required
from hbb2obb_gui.ui.dialogs.exchange.selection import SelectionFields
from hbb2obb_gui.ui.dialogs.forms import FolderOrFilePicker, check_box, drop_down, encoding_field
from hbb2obb_gui.ui.widgets import PathPicker

_VOC_INCLUSIVE = "VOC counts pixels from 1 with both ends included, as its devkit does"


class ImportDialog(ExchangeDialog):
    COMMAND = "import"

    def __init__(self, parent: QWidget | None, source: Path | None = None) -> None:
        introduction = (
            f"Make a YOLO dataset from any of {', '.join(FORMAT_NAMES.values())}. The source is not changed."
        )
        super().__init__(parent, "Import", introduction, "Import")
        files = f"Annotations (*{' *'.join(ANNOTATION_SUFFIXES)})"
        self.source = FolderOrFilePicker("Source", None, files, "a folder, or one file of annotations")
        self.images = PathPicker("Images")
        self.images.field.setPlaceholderText("needed only if they aren't near the annotations")
        self.kind = drop_down("Format", {None: "Find out", **FORMAT_NAMES})
        self.encoding = encoding_field()
        self.voc_inclusive = check_box(_VOC_INCLUSIVE)
        self.form.addRow("Source", self.source)
        self.form.addRow("Images", self.images)
        self.form.addRow("Format", self.kind)
        self.form.addRow("Encoding", self.encoding)
        self.form.addRow("", self.voc_inclusive)
        self.training = SelectionFields(self.form, self.clear_result, is_import=True)
        self.finish_form()
        for signal in (
            self.source.changed,
            self.images.changed,
            self.kind.activated,
            self.encoding.activated,
            self.voc_inclusive.toggled,
        ):
            signal.connect(self._change)
        self.source.field.setText(str(source or ""))

    def start(self) -> None:
        source = required(self.source, "the file or folder to import")
        kind, encoding = self.kind.currentData(), self.encoding.currentData()
        images, inclusive = self.images.path(), self.voc_inclusive.isChecked()
        selection = self.training.selection()
        self.write(
            lambda out, progress: import_dataset(
                source,
                out,
                kind=kind,
                images=images,
                selection=selection,
                voc_inclusive=inclusive,
                encoding=encoding,
                progress=progress,
            )
        )

    def _change(self) -> None:
        self.clear_result()
        if text := self.source.field.text().strip():
            source = absolute(Path(text))
            name = source.stem if source.suffix.lower() in ANNOTATION_SUFFIXES else source.name
            self.suggest_out(source.parent / f"{name}-yolo")


class ExportDialog(ExchangeDialog):
    """It reads the label files, so the window saves first."""

    COMMAND = "export"

    def __init__(self, parent: QWidget | None, session: Session) -> None:
        dataset = session.dataset
        labels = f"the labels in {dataset.relative(dataset.chosen)}" if dataset.chosen else "labels"
        introduction = (
            f"Write a copy of {dataset.root.name}: images and {labels}. The dataset is not changed."
        )
        super().__init__(parent, "Export", introduction, "Export")
        self._session = session
        self.kind = drop_down("Format", EXPORT_FORMATS)
        self.by_split = check_box("One annotations.json for each split")
        self.voc_inclusive = check_box(_VOC_INCLUSIVE)
        self.form.addRow("Format", self.kind)
        self.form.addRow("", self.by_split)
        self.form.addRow("", self.voc_inclusive)
        self.training = SelectionFields(self.form, self._change)
        self.finish_form()
        self.kind.currentIndexChanged.connect(
            lambda: self.training.set_for_yolo(self.kind.currentData() == "yolo")
        )
        for signal in (self.kind.currentIndexChanged, self.by_split.toggled, self.voc_inclusive.toggled):
            signal.connect(self._change)
        self._change()

    def start(self) -> None:
        session, kind = self._session, self.kind.currentData()
        by_split, inclusive = self.by_split.isChecked(), self.voc_inclusive.isChecked()
        selection, only_done = self.training.selection(), self.training.only_done.isChecked()

        def export(out: Path, progress: Progress) -> Summary:
            dataset = training_dataset_of(session, progress, only_done=only_done)
            return export_dataset(
                dataset,
                kind,
                out,
                selection=selection,
                by_split=by_split,
                voc_inclusive=inclusive,
                progress=progress,
            )

        self.write(export, openable=kind == "yolo")

    def _change(self) -> None:
        kind, root = self.kind.currentData(), self._session.dataset.root
        self.clear_result()
        self.form.setRowVisible(self.by_split, kind == "coco")
        self.form.setRowVisible(self.voc_inclusive, kind == "voc")
        self.suggest_out(root.parent / f"{root.name}-{kind}")
        self.grow()
