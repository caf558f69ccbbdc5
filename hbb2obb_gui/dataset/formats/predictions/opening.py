"""Ready-made detections, or a second annotator's labels, in place of a model."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.core.messages import Message
from hbb2obb_gui.core.words import listed
from hbb2obb_gui.dataset.dataset import Dataset, open_dataset
from hbb2obb_gui.dataset.discovery.roots import absolute
from hbb2obb_gui.dataset.folders import is_folder, some_entries
from hbb2obb_gui.dataset.formats.coco.format import Coco
from hbb2obb_gui.dataset.formats.predictions.coco_results import CocoPredictions, results_file_in
from hbb2obb_gui.dataset.formats.predictions.layouts import (
    CENTRE,
    USUAL,
    Layout,
    Sample,
    closeness,
    far_better,
    labelled_sample,
)
from hbb2obb_gui.dataset.formats.predictions.text import FolderPredictions, check_form, sample_files
from hbb2obb_gui.dataset.formats.registry import shared_format
from hbb2obb_gui.dataset.formats.yolo.labels import YoloLabels
from hbb2obb_gui.dataset.names.choice import is_names_file

_RESULTS_SUFFIXES = (".json", ".jsonl", ".csv", ".xml", ".pkl", ".npy", ".npz")


class Predictions(Protocol):
    names: dict[int, str]
    notices: list[str]
    is_unscored: bool  # It has no confidences, like a second annotator's labels.
    layout: Layout
    layouts: Sequence[Layout]  # The other layouts that its files might have.
    read_once: list[Path]  # The files whose changes `stamp` doesn't show.

    def stamp(self, image: str) -> object:
        """Plain values that stand for the image's predictions as they are now. None where it has none."""

    def read(self, image: str, size: Size, stamp: object = None) -> tuple[Boxes | None, list[Message]]:
        """The image's predictions by falling confidence, or None. With a `stamp`, as they were then."""

    def unmatched(self, images: Sequence[str]) -> list[str]:
        """The predictions that name none of `images`."""


def open_predictions(path: Path, dataset: Dataset, layout: Layout | None = None) -> Predictions:
    """In the layout that fits the labels, unless one is given."""
    path = absolute(path)
    if not os.path.lexists(path):
        raise InputError(f"The predictions {path} don't exist. Name a folder, or a COCO results file.")
    layout_seen, files = sample_files(path, dataset) if is_folder(path) else (USUAL, [])
    has_rows = any(len(labels.box_lines) for labels in files)
    results = None if has_rows else _results_file(path, dataset)
    is_text_or_coco = has_rows or bool(results)
    if not is_text_or_coco and (theirs := OtherLabels.found_in(path, dataset)):
        return theirs
    if not (results or is_folder(path)):
        raise InputError(f"{path} is no COCO results file (.json). For text files, name their folder.")
    predictions: Predictions
    if results:
        predictions = CocoPredictions(results, dataset)
    else:
        scored = any(np.isfinite(file.boxes((1, 1)).scores).any() for file in files)
        predictions = FolderPredictions(path, dataset, scored=scored)
        predictions.layout = layout_seen
    predictions.is_unscored &= is_text_or_coco
    if layout:
        predictions.layout = layout
    elif not _take_best_layout(predictions, labelled_sample(dataset, predictions.stamp), files, path.name):
        check_form(path, files)
        if layout_seen.tracked:
            predictions.notices.append(f"The last field in {path.name} is taken for a track id, and ignored.")
    predictions.is_unscored &= bool(results) or predictions.layout.is_usual
    others = [
        name
        for name in some_entries(path)
        if name.lower().endswith(_RESULTS_SUFFIXES) and not is_names_file(name)
    ]
    if unused := [name for name in others if path / name not in predictions.read_once]:
        predictions.notices.append(
            f"Passed over in {path.name}, and not used as predictions: {listed(unused, 3)}."
        )
    return predictions


def _results_file(path: Path, dataset: Dataset) -> Path | None:
    if is_folder(path):
        return results_file_in(path, dataset.style.codec)
    return path if path.suffix.lower() == ".json" and shared_format(path) in (None, Coco()) else None


def _take_best_layout(predictions: Predictions, sample: Sample, files: list[YoloLabels], name: str) -> bool:
    def overlap(layout: Layout) -> float:
        predictions.layout = layout
        return closeness(sample, predictions.read).overlap

    usual, boxes = predictions.layout, sum(len(labelled) for _, _, labelled in sample)
    best = (
        far_better(overlap(usual), ((each, overlap(each)) for each in predictions.layouts), boxes)
        if boxes
        else None
    )
    if best == Layout(CENTRE, None):
        sixth = np.concatenate([np.empty(0), *(labels.numbers[:, 5] for labels in files)])
        if len(sixth) and ((sixth >= 0) & (sixth <= 100)).all() and (sixth % 1).any():  # Percentages.
            best = Layout(surest=100)
    predictions.layout = best or usual
    if best:
        certain = " Every detection counts as certain." if best.confidence is None else ""
        predictions.notices.append(
            f"The predictions in {name} fit the labels only as “{best}”, so that is how they are read. "
            f"Any further field, such as a track id, is ignored.{certain}"
        )
    return bool(best)


def counts_from_one(predictions: Predictions, dataset: Dataset) -> bool:
    """Whether the predicted ids are the labels' plus 1. One known class is no proof: labels may be wrong."""
    sample = labelled_sample(dataset, predictions.stamp)
    pairs = closeness(sample, predictions.read).classes
    same, shifted = ([theirs for ours, theirs in pairs if ours + shift == theirs] for shift in (0, 1))
    if len(shifted) < max(2, 0.7 * len(pairs), 4 * len(same)):
        return False
    found = (predictions.read(image, size)[0] for image, size, _ in sample)
    has_zero = any(boxes and 0 in boxes.classes for boxes in found)
    return not has_zero and (len(set(shifted)) > 1 or shifted[0] not in dataset.names.by_id)


class OtherLabels:
    """Labels in an editable format that names its classes, as detections that are all certain."""

    is_unscored = True
    layout: Layout = USUAL
    layouts: Sequence[Layout] = ()

    def __init__(self, theirs: Dataset) -> None:
        self._theirs, self.names = theirs, theirs.names.by_id
        self.notices, self.read_once = list[str](), list[Path]()

    @classmethod
    def found_in(cls, path: Path, dataset: Dataset) -> "OtherLabels | None":
        """`path` is their file or folder for our images, or their copy of the dataset."""
        folder = path if is_folder(path) else path.parent
        for data, hbb_dir in ((dataset.root, path), (path, None)):
            with contextlib.suppress(InputError):
                theirs = open_dataset(data, hbb_dir=hbb_dir, encoding=dataset.style.codec)
                # A COCO file that wasn't named may be the annotations that lie beside broken results.
                is_usable = theirs.format.names_classes and theirs.format != Coco()
                if is_usable and theirs.label_folder.is_relative_to(folder):
                    return cls(theirs)
        return None

    def stamp(self, image: str) -> object:
        return self._theirs.label_content(image)[1] if self._theirs.files.covers(image) else None

    def read(self, image: str, size: Size, stamp: object = None) -> tuple[Boxes | None, list[Message]]:
        if not isinstance(content := self.stamp(image) if stamp is None else stamp, bytes):
            return None, []
        labels = self._theirs.parse(image, content)
        boxes = labels.boxes(size)
        return replace(boxes, scores=np.ones(len(boxes))), labels.problems

    def unmatched(self, images: Sequence[str]) -> list[str]:
        return [path.name for path in self._theirs.orphan_labels()]
