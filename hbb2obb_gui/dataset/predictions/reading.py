"""Ready-made detections, or a second annotator's labels, in place of a model."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np

from hbb2obb_gui.core.boxes import Boxes, Form
from hbb2obb_gui.core.errors import InputError, Problem
from hbb2obb_gui.core.geometry import Floats, Size, to_corners
from hbb2obb_gui.core.words import listed
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.discovery.roots import IMAGE_FOLDERS, absolute
from hbb2obb_gui.dataset.folders import (
    Listing,
    fold,
    glance,
    inside,
    is_folder,
    is_text,
    naturally_sorted,
    stem,
    walk,
)
from hbb2obb_gui.dataset.image_index import NamesByImage
from hbb2obb_gui.dataset.images import IMAGE_SUFFIXES
from hbb2obb_gui.dataset.labels.data_file import stated_task
from hbb2obb_gui.dataset.labels.grammar import LineKind, line_fields, number_in, read_line
from hbb2obb_gui.dataset.labels.sample import is_annotation_file
from hbb2obb_gui.dataset.labels.yolo import (
    LARGEST_NORMALIZED,
    MAX_LISTED_PROBLEMS,
    YoloLabels,
    read_label_bytes,
)
from hbb2obb_gui.dataset.names.choice import choose_names, is_names_file, names_files_in
from hbb2obb_gui.dataset.predictions.coco_results import CocoPredictions, results_file_in
from hbb2obb_gui.dataset.predictions.layouts import (
    CENTRE,
    OTHER_LAYOUTS,
    USUAL,
    Labelled,
    Layout,
    closeness,
    far_better,
    labelled_sample,
)
from hbb2obb_gui.dataset.predictions.other_labels import OtherLabels
from hbb2obb_gui.dataset.predictions.rows import RowForm
from hbb2obb_gui.dataset.predictions.shapes import with_flags

_FORM = "class xc yc w h conf"
_RESULTS_SUFFIXES = (".json", ".jsonl", ".csv", ".xml", ".pkl", ".npy", ".npz")
_SAMPLED_FILES = 30
_OTHER_LABELS = re.compile(r"labels(?!_hbb$).*")  # In a whole dataset, labels_hbb wins over these.
_RUN_NAME = re.compile(r"(predict|exp|track)-?\d*")


class Predictions(Protocol):
    names: dict[int, str]
    notices: list[str]
    is_unscored: bool  # It has no confidences, like a second annotator's labels.
    layout: Layout
    layouts: Sequence[Layout]  # The other layouts that its files might have.
    read_once: list[Path]  # The files whose changes `stamp` doesn't show.

    def stamp(self, image: str) -> object:
        """Plain values that stand for the image's predictions as they are now. None where it has none."""

    def read(self, image: str, size: Size, stamp: object = None) -> tuple[Boxes | None, list[Problem]]:
        """The image's predictions by falling confidence, or None. With a `stamp`, as they were then."""

    def unmatched(self, images: Sequence[str]) -> list[str]:
        """The predictions that name none of `images`."""


def open_predictions(path: Path, dataset: Dataset, layout: Layout | None = None) -> Predictions:
    """In the layout that fits the labels, unless one is given."""
    path = absolute(path)
    if not os.path.lexists(path):
        raise InputError(f"The predictions {path} don't exist. Name a folder, or a COCO results file.")
    if not is_folder(path) and path.suffix.lower() != ".json":
        raise InputError(f"{path} is no COCO results file (.json). For text files, name their folder.")
    rows, files = _sample(path, dataset) if is_folder(path) else (RowForm(), [])
    has_rows = any(len(labels.box_lines) for labels in files)
    results = None if has_rows else results_file_in(path, dataset.style.codec) if is_folder(path) else path
    is_text_or_coco = has_rows or bool(results)
    if theirs := None if is_text_or_coco else OtherLabels.found_in(path, dataset):
        return theirs
    predictions: Predictions
    if results:
        predictions = CocoPredictions(results, dataset)
    else:
        scored = any(np.isfinite(file.boxes((1, 1)).scores).any() for file in files)
        predictions = FolderPredictions(path, dataset, scored=scored)
        predictions.layout = Layout(rows=rows)
    predictions.is_unscored &= is_text_or_coco
    if layout:
        predictions.layout = layout
    elif not _take_best_layout(predictions, labelled_sample(dataset, predictions.stamp), files, path.name):
        _check_form(path, files)
        if rows.tracked:
            predictions.notices.append(f"The last field in {path.name} is taken for a track id, and ignored.")
    predictions.is_unscored &= bool(results) or predictions.layout.is_usual
    others = [
        name for name in glance(path) if name.lower().endswith(_RESULTS_SUFFIXES) and not is_names_file(name)
    ]
    if unused := [name for name in others if path / name not in predictions.read_once]:
        predictions.notices.append(
            f"Passed over in {path.name}, and not used as predictions: {listed(unused, 3)}."
        )
    return predictions


def _take_best_layout(
    predictions: Predictions, sample: list[Labelled], files: list[YoloLabels], name: str
) -> bool:
    def overlap(layout: Layout) -> float:
        predictions.layout = layout
        return closeness(sample, predictions.read).overlap

    usual, boxes = predictions.layout, sum(len(each.boxes) for each in sample)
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


class FolderPredictions:
    layout = USUAL
    layouts: Sequence[Layout] = OTHER_LAYOUTS

    def __init__(self, folder: Path, dataset: Dataset, *, scored: bool) -> None:
        self._dataset = dataset
        self._run = _prediction_run(folder, scored)
        self.is_unscored = not (scored or self._run)
        self._folder = self._run / "labels" if self._run else folder
        names = choose_names([], _names_files(folder), folder.parent, dataset.style.codec)
        self.names, self.notices = names.by_id, names.notices
        self.read_once = [names.path] if names.path else []

    def read(self, image: str, size: Size, stamp: object = None) -> tuple[Boxes | None, list[Problem]]:
        try:
            name, content = stamp if isinstance(stamp, tuple) else self._content(image)
            if content is None:
                return None, []
            labels = self.layout.rows.parse(content, name)
        except InputError as error:
            return None, [Problem(image, None, f"its predictions are not used: {error}")]
        if not self.layout.is_usual:
            return self._laid_out(labels.lines, name, size)
        if labels.problems and not len(labels.box_lines):
            return None, labels.problems
        if (odd := labels.first_odd_sixth) is not None:
            message = f"the sixth field is no confidence from 0 to 1, so the file is not used; write {_FORM}"
            return None, [Problem(name, odd + 1, message)]
        found = with_flags(labels.boxes(size))
        return replace(found, scores=np.fmin(found.scores, 1.0)).by_falling_score(), labels.problems

    def _laid_out(self, lines: Sequence[str], name: str, size: Size) -> tuple[Boxes | None, list[Problem]]:
        boxes, problems = [], []
        for number, line in enumerate(lines, start=1):
            fields = map(number_in, line_fields(line))
            row = [field or 0.0 for field in itertools.takewhile(lambda field: field is not None, fields)]
            if box := self.layout.box(row):
                boxes.append(box)
            elif read_line(line).shape is not LineKind.NOTHING:
                problems.append(Problem(name, number, f"this is not “{self.layout}”, as the other lines are"))
        found = self.layout.in_pixels(boxes, size).by_falling_score()
        return None if problems and not boxes else found, problems[:MAX_LISTED_PROBLEMS]

    def stamp(self, image: str) -> object:
        try:
            name, content = self._content(image)
        except InputError as error:
            return str(error)
        return None if content is None else (name, content)

    def unmatched(self, images: Sequence[str]) -> list[str]:
        strays = set(self._entries()).difference(map(self._dataset.mirrored, images))
        if strays:
            stems = set(map(_folded_stem, strays))
            strays -= self._files.names_of(image for image in images if _folded_stem(image) in stems)
        return [
            self._shown(each)
            for each in naturally_sorted(list(strays))
            if is_annotation_file(self._folder / each, or_empty=True)
        ]

    def _content(self, image: str) -> tuple[str, bytes | None]:
        entry = self._dataset.mirrored(image)
        content = read_label_bytes(inside(self._folder, entry))
        if content is None and (other := self._files.name_of(image)):
            content = read_label_bytes(inside(self._folder, entry := other))
        return self._shown(entry), b"" if content is None and self._was_run_on(image) else content

    def _shown(self, entry: str) -> str:
        return f"{self._shown_folder}/{entry}".removeprefix("./")

    @cached_property
    def _shown_folder(self) -> str:
        relative = self._dataset.relative(self._folder)
        return self._folder.as_posix() if relative.split("/")[0] == ".." else relative

    @cached_property
    def _files(self) -> NamesByImage:
        return NamesByImage(self._entries(), self._dataset.index_images)

    def _entries(self) -> list[str]:
        start = len(self._folder.parts)
        entries = []
        for folder, listing in walk(self._folder):
            inner = folder.parts[start:]
            other = next((at for at, name in enumerate(inner) if _OTHER_LABELS.fullmatch(name)), None)
            if other is None or not is_folder(self._folder.joinpath(*inner[:other], "labels_hbb")):
                entries += ["/".join((*inner, name)) for name in listing.texts if not is_names_file(name)]
        return entries

    def _was_run_on(self, image: str) -> bool:
        """`yolo predict` writes no file for an image with no detections, nor for one it never saw."""
        if self._run is None:
            return False
        if self._pictures:
            return _folded_stem(image) in self._pictures
        return image.rpartition("/")[0] in self._covered_folders

    @cached_property
    def _pictures(self) -> set[str]:
        """The run's pictures of its results, one for every image that it saw."""
        pictures = {fold(stem(name)) for name in Listing(self._run or self._folder).images}
        written = {fold(stem(name)) for name in Listing(self._folder).texts if not is_names_file(name)}
        return pictures if written <= pictures else set()

    @cached_property
    def _covered_folders(self) -> set[str]:
        written = {fold(stem(name)) for name in Listing(self._folder).texts}
        places = [image.rpartition("/") for image in self._dataset.iter_images()]
        return {folder for folder, _, name in places if not written or fold(stem(name)) in written}


def _folded_stem(path: str) -> str:
    return fold(stem(path.rpartition("/")[2]))


def _prediction_run(folder: Path, scored: bool) -> Path | None:
    """The output folder of `yolo predict`, given it or its `labels`. A dataset has `images` as well."""
    run = folder.parent if folder.name == "labels" else folder
    if not is_folder(run / "labels") or any(is_folder(run / name) for name in IMAGE_FOLDERS):
        return None
    if any(is_folder(run / "labels" / name) for name in glance(run / "labels") if not is_text(name)):
        return None
    return run if scored or _RUN_NAME.fullmatch(run.name) else None


def _names_files(folder: Path) -> list[Path]:
    homes = [folder, folder / "labels_hbb", folder / "labels"]
    if fold(folder.name) in ("labels", "labels_hbb"):
        homes.append(folder.parent)
    return [file for home in homes for file in names_files_in(home)]


def _sample(top: Path, dataset: Dataset) -> tuple[RowForm, list[YoloLabels]]:
    def paths(folder: Path, depth: int) -> Iterator[Path]:
        names = [name for name in glance(folder) if not name.lower().endswith(IMAGE_SUFFIXES)]
        yield from (folder / name for name in names if is_text(name) and not is_names_file(name))
        for name in [name for name in names if depth and not is_text(name)][:20]:
            yield from paths(folder / name, depth - 1)

    def parsed(rows: RowForm) -> Iterator[YoloLabels]:
        for path in itertools.islice(paths(top, 2), _SAMPLED_FILES):
            with contextlib.suppress(InputError):  # It is reported when its image is read.
                yield rows.parse(read_label_bytes(path), str(path))

    sample, stated = list(parsed(RowForm())), stated_task(_names_files(top), dataset.style.codec)
    of_a_tracker = any(name.startswith("track") for name in top.parts[-2:])
    rows = RowForm.seen_in(sample, stated, dataset.style.task, of_a_tracker=of_a_tracker)
    return rows, sample if rows == RowForm() else list(parsed(rows))


def _check_form(folder: Path, sample: list[YoloLabels]) -> None:
    """Refuse a whole folder in another tool's format, where every line would be misread."""
    rows = np.concatenate([np.empty((0, 6)), *(labels.numbers for labels in sample)])
    faults = [labels.problems[0] for labels in sample if labels.problems]
    if not len(rows) and len(faults) > max(2, len(sample) / 2):
        raise InputError(f"{folder} holds no lines of {_FORM}. For example, {faults[0]}")
    if any(len(labels.box_lines) and labels.form is not Form.UPRIGHT for labels in sample):
        return
    rows = rows[np.isfinite(rows[:, 5])]
    if not len(rows) or not ((rows[:, 1] >= 0) & (rows[:, 1] <= 1)).all():
        return
    if rows[:, 2:].max() > LARGEST_NORMALIZED:
        second = rows[:, 5].max() > 1
    else:  # Normalised, so any field could be a confidence: see which reading stays inside the image.
        as_written, shifted = _overshoots(rows[:, 1:5]), _overshoots(rows[:, 2:6])
        second = as_written >= max(2, 0.2 * len(rows)) and shifted <= 0.02 * len(rows)
    if second:
        raise InputError(
            f"The files in {folder} have the confidence second (class conf …), and fit no labels. "
            f"Rewrite them as {_FORM}, "
            "with the box's centre and size, or pass a COCO results file."
        )


def _overshoots(boxes: Floats) -> int:
    return int((np.abs(to_corners(boxes) - 0.5) > 0.52).any(axis=1).sum())
