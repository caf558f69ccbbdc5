"""The import and export dialogs."""

from pathlib import Path
from typing import ClassVar

from PySide6.QtWidgets import QCheckBox, QComboBox, QFileDialog, QWidget

from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.discovery.roots import absolute
from hbb2obb_gui.dataset.exchange.exporting import EXPORT_FORMATS, export_dataset
from hbb2obb_gui.dataset.exchange.importing import import_dataset
from hbb2obb_gui.dataset.exchange.recognise import ANNOTATION_SUFFIXES, FORMAT_NAMES
from hbb2obb_gui.ui.dialogs.exchange.base import ExchangeDialog, required
from hbb2obb_gui.ui.widgets import PathPicker, button, named, row

_VOC_INCLUSIVE = "VOC counts pixels from 1 with both ends included, as its devkit does"


class ImportDialog(ExchangeDialog):
    CONTROLS: ClassVar = {"--images": "“Images”", "--format": "“Format”"}

    def __init__(self, parent: QWidget | None, source: Path | None = None) -> None:
        introduction = (
            f"Make a YOLO dataset from any of {', '.join(FORMAT_NAMES.values())}. The source is not changed."
        )
        super().__init__(parent, "Import", introduction, "Import")
        self.source = PathPicker("Source")
        self.source.field.setPlaceholderText("a folder, or one file of annotations")
        self.images = PathPicker("Images")
        self.images.field.setPlaceholderText("needed only if they aren't near the annotations")
        self.kind = _choice({"": "Find out", **FORMAT_NAMES})
        self.voc_inclusive = _tick(_VOC_INCLUSIVE)
        self.form.addRow("Source", row(self.source, named(button("File…", self._pick_file), "Choose a file")))
        self.form.addRow("Images", self.images)
        self.form.addRow("Format", self.kind)
        self.form.addRow("", self.voc_inclusive)
        self.finish_form()
        for signal in (
            self.source.changed,
            self.images.changed,
            self.kind.activated,
            self.voc_inclusive.toggled,
        ):
            signal.connect(self._change)
        self.source.field.setText(str(source or ""))

    def start(self) -> None:
        source = required(self.source, "the file or folder to import")
        kind, images, inclusive = (
            self.kind.currentData() or None,
            self.images.path(),
            self.voc_inclusive.isChecked(),
        )
        self.write(
            lambda out, progress: import_dataset(
                source, out, kind=kind, images=images, voc_inclusive=inclusive, progress=progress
            )
        )

    def _pick_file(self) -> None:
        kinds = f"Annotations (*{' *'.join(ANNOTATION_SUFFIXES)})"
        if chosen := QFileDialog.getOpenFileName(self, "Annotations", self.source.field.text(), kinds)[0]:
            self.source.field.setText(chosen)

    def _change(self) -> None:
        self.clear_result()
        if text := self.source.field.text().strip():
            source = absolute(Path(text))
            name = source.stem if source.suffix.lower() in ANNOTATION_SUFFIXES else source.name
            self.suggest_out(source.parent / f"{name}-yolo")


class ExportDialog(ExchangeDialog):
    """It reads the label files, so the window saves first."""

    def __init__(self, parent: QWidget | None, dataset: Dataset) -> None:
        introduction = f"Write a copy of {dataset.root.name}, images and labels. The dataset is not changed."
        super().__init__(parent, "Export", introduction, "Export")
        self._dataset = dataset
        self.kind = _choice(EXPORT_FORMATS)
        self.by_split, self.voc_inclusive = (
            _tick("One annotations.json for each split"),
            _tick(_VOC_INCLUSIVE),
        )
        self.form.addRow("Format", self.kind)
        self.form.addRow("", self.by_split)
        self.form.addRow("", self.voc_inclusive)
        self.finish_form()
        for signal in (self.kind.currentIndexChanged, self.by_split.toggled, self.voc_inclusive.toggled):
            signal.connect(self._change)
        self._change()

    def start(self) -> None:
        dataset, kind = self._dataset, self.kind.currentData()
        by_split, inclusive = self.by_split.isChecked(), self.voc_inclusive.isChecked()
        self.write(
            lambda out, progress: export_dataset(
                dataset, kind, out, by_split=by_split, voc_inclusive=inclusive, progress=progress
            ),
            openable=kind == "yolo",
        )

    def _change(self) -> None:
        kind, root = self.kind.currentData(), self._dataset.root
        self.clear_result()
        self.form.setRowVisible(self.by_split, kind == "coco")
        self.form.setRowVisible(self.voc_inclusive, kind == "voc")
        self.suggest_out(root.parent / f"{root.name}-{kind}")


def _choice(formats: dict[str, str]) -> QComboBox:
    choice = named(QComboBox(), "Format")
    for key, text in formats.items():
        choice.addItem(text, key)
    return choice


def _tick(text: str) -> QCheckBox:
    return named(QCheckBox(text), text)
