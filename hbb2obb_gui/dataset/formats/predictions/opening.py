"""Ready-made detections, or a second annotator's labels, in place of a model."""

import contextlib
import copy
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
from hbb2obb_gui.dataset.formats.predictions.layouts import USUAL, Layout, closeness, labelled_sample
from hbb2obb_gui.dataset.formats.predictions.text import FolderPredictions
from hbb2obb_gui.dataset.formats.registry import shared_format
from hbb2obb_gui.dataset.names.choice import is_names_file

_RESULTS_SUFFIXES = (".json", ".jsonl", ".csv", ".xml", ".pkl", ".npy", ".npz")


class Predictions(Protocol):
    names: dict[int, str]
    notices: list[str]
    layout: Layout
    read_once: list[Path]  # The files whose changes `stamp` doesn't show.

    @property
    def is_unscored(self) -> bool:
        """Whether it has no confidences, like a second annotator's labels."""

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
    text = FolderPredictions(path, dataset) if is_folder(path) else None
    predictions: FolderPredictions | CocoPredictions
    if text and len(text.rows):
        predictions = text
    elif results := _results_file(path, dataset):
        predictions = CocoPredictions(results, dataset)
    elif theirs := OtherLabels.found_in(path, dataset):
        return theirs
    elif text:
        predictions = text
    else:
        raise InputError(f"{path} is no COCO results file (.json). For text files, name their folder.")
    if layout:
        predictions.layout = layout
    elif better := _better_layout(predictions, dataset):
        predictions.layout = better
        certain = " Every detection counts as certain." if better.confidence is None else ""
        predictions.notices.append(
            f"The predictions in {path.name} fit the labels only as “{better}”, so that is how they are "
            f"read. Any further field, such as a track id, is ignored.{certain}"
        )
    elif text and predictions is text:
        text.check_usual_layout()
    others = [name for name in some_entries(path) if name.lower().endswith(_RESULTS_SUFFIXES)]
    if unused := [
        name for name in others if not (is_names_file(name) or path / name in predictions.read_once)
    ]:
        predictions.notices.append(
            f"Passed over in {path.name}, and not used as predictions: {listed(unused, 3)}."
        )
    return predictions


def _results_file(path: Path, dataset: Dataset) -> Path | None:
    if is_folder(path):
        return results_file_in(path, dataset.style.codec)
    return path if path.suffix.lower() == ".json" and shared_format(path) in (None, Coco()) else None


def _better_layout(predictions: FolderPredictions | CocoPredictions, dataset: Dataset) -> Layout | None:
    """Another layout, if it fits the labels well over twice as closely, and by more than chance."""
    sample = labelled_sample(dataset, predictions.stamp)
    boxes, usual = (
        sum(len(labelled) for _, _, labelled in sample),
        closeness(sample, predictions.read).overlap,
    )
    if usual >= boxes / 2:
        return None
    trial, overlaps = copy.copy(predictions), dict[Layout, float]()
    for layout in predictions.other_layouts():
        trial.layout = layout
        overlaps[layout] = round(closeness(sample, trial.read).overlap, 6)
    best = max(overlaps, key=overlaps.__getitem__)
    return best if overlaps[best] >= max(2 * usual + min(3, 0.6 * boxes), 0.1 * boxes) else None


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
    layout = USUAL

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
