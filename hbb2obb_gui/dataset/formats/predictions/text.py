"""Predictions in a folder of text files, as `yolo predict`, `detect` and other tools write them."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from hbb2obb_gui.core.boxes import Form
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Floats, Size, to_corners
from hbb2obb_gui.core.messages import Message, Option, Place, remedy
from hbb2obb_gui.core.outlines import with_visibility_flags
from hbb2obb_gui.core.sampling import spread
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.discovery.roots import IMAGE_FOLDERS
from hbb2obb_gui.dataset.folders import (
    Listing,
    fold,
    is_folder,
    is_text,
    naturally_sorted,
    some_entries,
    stem,
)
from hbb2obb_gui.dataset.formats.columns import CLASS, CONFIDENCE, Columns
from hbb2obb_gui.dataset.formats.numbers import number
from hbb2obb_gui.dataset.formats.predictions.base import COLUMNS, Found, Predictions
from hbb2obb_gui.dataset.formats.predictions.files import ImageFiles, names_files_for
from hbb2obb_gui.dataset.formats.predictions.layouts import USUAL, Layout, surest_of, usual_columns
from hbb2obb_gui.dataset.formats.registry import YOLO
from hbb2obb_gui.dataset.formats.yolo.data_file import stated_task
from hbb2obb_gui.dataset.formats.yolo.grammar import line_fields, number_in
from hbb2obb_gui.dataset.formats.yolo.labels import LARGEST_NORMALIZED, YoloLabels
from hbb2obb_gui.dataset.labels.tracks import follow_objects
from hbb2obb_gui.dataset.names.choice import choose_names

_FORM = "class xc yc w h conf"
_SAMPLED_FILES, _SAMPLED_LINES, _NEIGHBOURS = 30, 100, 8
_RUN_NAME = re.compile(r"(predict|exp|track)-?\d*")


class FolderPredictions(Predictions):
    def __init__(self, folder: Path, files: list[str], dataset: Dataset, columns: Columns | None) -> None:
        """`files` are paths from the folder."""
        super().__init__()
        self._dataset, self._top = dataset, folder
        names_files, self._first_files = names_files_for(folder), sorted(files)[:_NEIGHBOURS]
        self.layout, self._sample = _sample_of(folder, files, names_files, dataset)
        if columns:
            self.layout = self._layout_of(columns)
        self._is_scored = any(np.isfinite(each.boxes((1, 1)).scores).any() for each in self._sample)
        self._run = _prediction_run(folder, self._is_scored)
        if self._run == folder:
            files = [name.removeprefix("labels/") for name in files if name.startswith("labels/")]
        self._files = ImageFiles(YOLO, self._run / "labels" if self._run else folder, files, dataset)
        names = choose_names([], names_files, folder.parent, dataset.style.codec)
        self.names, self.notices = names.by_id, names.notices
        self._ids = {fold(name): key for key, name in (self.names or dataset.names.by_id).items()}
        self.read_once = [names.path] if names.path else []

    @property
    def is_unscored(self) -> bool:
        has_rows = any(len(labels.box_lines) for labels in self._sample)
        return has_rows and not (self.layout.columns or self._is_scored or self._run)

    def _layout_of(self, columns: Columns) -> Layout:
        width = len(self._typical_row)
        if len(columns.words) == 4 < width:  # They name the box alone.
            columns = Columns((CLASS, *columns.words, CONFIDENCE)[:width])
        layout = Layout(columns, surest_of(self._scores(columns)), has_id_column=True)
        frames = _parsed(self._top, self._first_files, layout)
        boxes = [replace(each.boxes((1, 1)), tracks=layout.tracks(each)) for each in frames]
        return layout._replace(has_id_column=follow_objects(boxes))

    def other_layouts(self) -> Iterator[Layout]:
        for columns in usual_columns(self._typical_row) if self._fields else ():
            layout = self._layout_of(columns)
            # Whole numbers are more likely a tracker's ids than percentages.
            if layout.surest == 1 or any(each % 1 for each in self._scores(columns)):
                yield layout

    def _scores(self, columns: Columns) -> list[float]:
        place = columns.place_of(CONFIDENCE)
        return [row[place] for row in self._fields if place is not None and place < len(row)]

    @property
    def _typical_row(self) -> list[float]:
        return sorted(self._fields, key=len)[len(self._fields) // 2] if self._fields else []

    @cached_property
    def _fields(self) -> list[list[float]]:
        """Some rows, with NaN for a word."""
        lines = (line for labels in self._sample for line in labels.lines[:_SAMPLED_LINES])
        rows = ([number(number_in(field)) for field in line_fields(line)] for line in lines)
        return [row for row in rows if np.isfinite(row).sum() >= 4]

    def check_layout(self) -> None:
        """Refuses a whole folder in another tool's layout, where every line would be misread."""
        if self.layout.columns:
            return
        rows = np.concatenate([np.empty((0, 6)), *(labels.numbers for labels in self._sample)])
        are_boxes = all(each.form is Form.UPRIGHT for each in self._sample if len(each.box_lines))
        if are_boxes and _has_confidence_second(rows[np.isfinite(rows[:, 5])]):
            raise InputError(
                f"The files in {self._top} have the confidence second (class conf …), and fit no labels.",
                remedy("Say what their fields are, as with {}.", Option(COLUMNS, "class,conf,x1,y1,x2,y2")),
            )
        if self.layout.tracked:
            self.notices.append(f"The last field in {self._top.name} is taken for a track id.")

    def _read(self, image: str, size: Size, stamp: object) -> Found:
        if not (file := stamp if isinstance(stamp, tuple) else self._stamp(image)):
            return None, []
        name, content = file
        labels = self.layout.parse(content, name, self._ids)
        if labels.problems and not len(labels.box_lines):
            return None, labels.problems
        found = with_visibility_flags(labels.boxes(size))
        scores = labels.numbers[:, 5] / self.layout.surest
        if self.layout.columns and CONFIDENCE not in self.layout.columns.words:
            scores = np.ones(len(found))
        if len(odd := labels.box_lines[(scores < 0) | (scores > 1)]):
            fields = self.layout.columns or _FORM
            message = (
                f"the confidence isn't from 0 to 1, so the file is not used; a line is read as {fields}."
            )
            return None, [Message(message, Place(name, int(odd[0]) + 1))]
        found = replace(found, scores=np.fmin(scores, 1.0), tracks=self.layout.tracks(labels))
        return found.by_falling_score(), labels.problems

    def _stamp(self, image: str) -> tuple[str, bytes] | None:
        mirrored = self._dataset.mirrored(image)
        file = self._files.read(mirrored) or self._files.read_for(image)
        return (self._files.shown(mirrored), b"") if not file and self._was_run_on(image) else file

    def unmatched(self, images: Sequence[str]) -> list[str]:
        strays = naturally_sorted(self._files.unmatched(images, map(self._dataset.mirrored, images)))
        folder = self._files.folder
        return [self._files.shown(name) for name in strays if YOLO.recognises(folder / name, or_empty=True)]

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
        pictures = set(map(_folded_stem, Listing(self._run).images if self._run else ()))
        return pictures if self._written <= pictures else set()

    @cached_property
    def _covered_folders(self) -> set[str]:
        images = self._dataset.iter_images()
        covered = (image for image in images if not self._written or _folded_stem(image) in self._written)
        return {image.rpartition("/")[0] for image in covered}

    @cached_property
    def _written(self) -> set[str]:
        return set(map(_folded_stem, self._files.names))


def _folded_stem(path: str) -> str:
    return fold(stem(path.rpartition("/")[2]))


def _prediction_run(folder: Path, scored: bool) -> Path | None:
    """The output folder of `yolo predict`, given it or its `labels`. A dataset has `images` as well."""
    run = folder.parent if folder.name == "labels" else folder
    if not is_folder(run / "labels") or any(is_folder(run / name) for name in IMAGE_FOLDERS):
        return None
    if any(is_folder(run / "labels" / name) for name in some_entries(run / "labels") if not is_text(name)):
        return None
    return run if scored or _RUN_NAME.fullmatch(run.name) else None


def _sample_of(
    top: Path, files: list[str], names_files: list[Path], dataset: Dataset
) -> tuple[Layout, list[YoloLabels]]:
    """Some of the files, and the usual layout with the shapes and track ids that they show."""
    files = spread(files, _SAMPLED_FILES)
    sample, stated = list(_parsed(top, files, USUAL)), stated_task(names_files, dataset.style.codec)[0]
    of_a_tracker = any(name.startswith("track") for name in top.parts[-2:])
    layout = Layout.seen_in(sample, stated, dataset.style.task, of_a_tracker=of_a_tracker)
    return layout, sample if layout == USUAL else list(_parsed(top, files, layout))


def _parsed(top: Path, files: list[str], layout: Layout) -> Iterator[YoloLabels]:
    for name in files:
        with contextlib.suppress(InputError):  # It is reported when its image is read.
            yield layout.parse(YOLO.read_bytes(top / name), name)


def _has_confidence_second(rows: Floats) -> bool:
    if not len(rows) or not ((rows[:, 1] >= 0) & (rows[:, 1] <= 1)).all():
        return False
    if rows[:, 2:].max() > LARGEST_NORMALIZED:
        return bool(rows[:, 5].max() > 1)
    # Normalised, so any field could be a confidence: see which reading stays inside the image.
    as_written, shifted = _overshoots(rows[:, 1:5]), _overshoots(rows[:, 2:6])
    return as_written >= max(2, 0.2 * len(rows)) and shifted <= 0.02 * len(rows)


def _overshoots(boxes: Floats) -> int:
    return int((np.abs(to_corners(boxes) - 0.5) > 0.52).any(axis=1).sum())
