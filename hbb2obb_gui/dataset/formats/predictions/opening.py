"""Ready-made detections, or a second annotator's labels, in place of a model: finding how to read them."""

import copy
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.files import file_stamp
from hbb2obb_gui.core.messages import Message, Option, advice, joined
from hbb2obb_gui.core.words import listed
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.discovery.roots import absolute
from hbb2obb_gui.dataset.folders import (
    bare_name,
    is_folder,
    is_text,
    naturally_sorted,
    shown_from,
    stem,
    walk,
)
from hbb2obb_gui.dataset.formats.base import Format
from hbb2obb_gui.dataset.formats.coco.format import Coco
from hbb2obb_gui.dataset.formats.columns import CLASS, CONFIDENCE, Columns
from hbb2obb_gui.dataset.formats.dota_results import DotaResults, repeats_another
from hbb2obb_gui.dataset.formats.named_rows import NamedRows
from hbb2obb_gui.dataset.formats.predictions.annotated import read_by
from hbb2obb_gui.dataset.formats.predictions.base import COLUMNS, Predictions
from hbb2obb_gui.dataset.formats.predictions.coco_results import CocoPredictions, holds_results
from hbb2obb_gui.dataset.formats.predictions.layouts import Layout, closeness, labelled_sample
from hbb2obb_gui.dataset.formats.predictions.text import FolderPredictions
from hbb2obb_gui.dataset.formats.registry import FORMATS, YOLO
from hbb2obb_gui.dataset.names.choice import YAML_SUFFIXES, is_names_file

_SNIFFED_FILES = 40  # Of each suffix, unless a format of many images is among them.
_ANY_SIZE = (1_000, 1_000)
_FORMATS = ", ".join(each.title for each in FORMATS)
_NO_RESULTS = (*YAML_SUFFIXES, ".log", ".md", ".db", ".ini")
_RESULTS_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".xml", ".pkl", ".npy", ".npz", ".zip", ".parquet")


def open_predictions(
    path: Path, dataset: Dataset, columns: Columns | None = None, layout: Layout | None = None
) -> Predictions:
    """With `columns`, else in the layout that fits the labels. `layout` is what an earlier call found."""
    path = absolute(path)
    if not os.path.lexists(path):
        raise InputError(f"The predictions {path} don't exist. Name their folder or their file.")
    files, failure = _files_in(path, dataset), None
    by_format = _by_format(files)
    readers = list(_readers(path, files, by_format, dataset, columns))
    for own, reader in readers:
        try:
            predictions = reader()
            if layout:
                predictions.layout = layout
            else:
                _choose_layout(predictions, path, dataset, columns)
            if not layout or len(readers) > 1:
                _check_use(predictions, path, files, dataset)
        except InputError as error:
            failure = failure or error
            continue
        others = {file for found in by_format.values() for file in found}
        others.update(file for file in files if file.suffix.lower() in _RESULTS_SUFFIXES)
        if unused := others.difference(own, predictions.read_once):
            text = f"Passed over in {path.name}, and not used as predictions: {_some(unused, path)}."
            predictions.notices.append(text)
        if not files:  # A run may be about to fill it, in any format.
            predictions.read_once.append(path)
        return predictions
    raise failure or _unused(path, files, f"They are in no format that is read: {_FORMATS}.")


def _files_in(path: Path, dataset: Dataset) -> list[Path]:
    """Those that might hold predictions. With none, the pictures, unless a run is still to add its text."""
    if not is_folder(path):
        return [path]
    files, pictures = list[Path](), list[Path]()
    for folder, listing in walk(path):
        if listing.error and folder == path:
            raise InputError(f"{folder} can't be read: {listing.error}.")
        names = (name for name in listing.others if not name.lower().endswith(_NO_RESULTS))
        files += [folder / name for name in names if not is_names_file(name)]
        pictures += [] if files else [folder / name for name in listing.images]
    if not files:
        return [] if is_folder(path / "labels") else pictures
    own = set(dataset.files.shared)
    return [file for file in files if file not in own] or files


def _by_format(files: list[Path]) -> dict[Format, list[Path]]:
    """By the registry's precedence. Files of one image each are judged by a sample, and by their suffix."""
    by_suffix, found = defaultdict(list), defaultdict(list)
    for file in files:
        by_suffix[file.suffix.lower()].append(file)
    for alike in by_suffix.values():
        seen = {file: _format_of(file) for file in alike[:: len(alike) // _SNIFFED_FILES + 1]}
        if any(each and each.many_images for each in seen.values()):
            seen = {file: _format_of(file) for file in alike}
        votes = Counter(each for each in seen.values() if each and not each.many_images)
        usual = max(votes, key=votes.__getitem__, default=None)
        for file in alike:
            format = seen.get(file)
            # An empty or damaged file looks like nothing, but is still some image's.
            if format := format if format and format.many_images else usual:
                found[format].append(file)
    return {format: found[format] for format in FORMATS if format in found}


def _format_of(file: Path) -> Format | None:
    if holds_results(file):
        return Coco()
    # YOLO's rows are the least distinct.
    formats = sorted(FORMATS, key=lambda each: (each == YOLO, not each.many_images))
    return next((each for each in formats if each.has_suffix(file.name) and each.recognises(file)), None)


def _readers(
    path: Path,
    files: list[Path],
    by_format: dict[Format, list[Path]],
    dataset: Dataset,
    columns: Columns | None,
) -> Iterator[tuple[list[Path], Callable[[], Predictions]]]:
    """The files to use, with their reader. Only text, which may be several things, gets a second try."""
    top, texts = path if is_folder(path) else path.parent, [file for file in files if is_text(file.name)]
    results = [file for file in by_format.get(Coco(), ()) if holds_results(file)]
    results = [file for file in results if file.parent == top] or results
    # COCO files with no scores come last: they may be the annotations that the others were made for.
    format = min(by_format, key=lambda each: each == Coco() and not results, default=None)
    own = [file for file in by_format.get(format or YOLO, []) if file == path or not repeats_another(file)]
    if format in (None, Coco()) and not results:
        unknown = [file for file in files if Coco().has_suffix(file.name) and file not in own]
        results = [path] if path in own else [] if texts and not format else unknown[:1]  # For the cause.
    if format in (None, Coco()) and results:
        if len(results) == 1:
            yield results, partial(CocoPredictions, results[0], dataset)
            return
        if not all(map(Coco().recognises, results)):
            raise InputError(f"{path} holds several results files. Name one: {_some(results, path)}.")
        own = results
    rows = (own or texts, partial(FolderPredictions, top, dataset))
    if format in (None, YOLO):
        if path == top and (texts or not files):
            yield rows
        elif format:
            raise InputError(f"{path} holds the predictions of one image. Name its folder.")
    elif format:
        is_by_name = format == NamedRows() and columns and not columns.place_of(CLASS)
        if columns and is_text(own[0].name) and path == top and not (format.many_images or is_by_name):
            yield rows
        yield own, partial(read_by, format, top, own, dataset, columns)
    names = set(map(bare_name, dataset.names.by_id.values()))
    if by_class := [file for file in texts if bare_name(file.stem) in names]:
        yield by_class, partial(read_by, DotaResults(), top, by_class, dataset, columns)


def _choose_layout(predictions: Predictions, path: Path, dataset: Dataset, columns: Columns | None) -> None:
    if columns:
        predictions.layout = predictions.layout_of(columns)
    elif (better := _better_layout(predictions, dataset)) and better.columns:
        predictions.layout = better
        is_certain = CLASS in better.columns.words and CONFIDENCE not in better.columns.words
        certain = " Every detection counts as certain." if is_certain else ""
        predictions.notices.append(
            advice(
                f"The predictions in {path.name} fit the labels only as “{better.columns}”, so that is how "
                f"they are read. Any further field, such as a track id, is ignored.{certain}",
                "If that is wrong, say what their fields are with {}.",
                Option(COLUMNS),
            )
        )
    else:
        predictions.check_usual_layout()
    if predictions.layout.surest == 100:
        predictions.notices.append(f"The confidences in {path.name} are read as percentages.")


def _better_layout(predictions: Predictions, dataset: Dataset) -> Layout | None:
    """Another layout, if it fits the labels well over twice as closely, and by more than chance."""
    sample = labelled_sample(dataset, predictions.stamp)
    usual, _, boxes = closeness(sample, predictions.read)
    if usual >= boxes / 2:
        return None
    trial, overlaps = copy.copy(predictions), dict[Layout, float]()
    for layout in predictions.other_layouts():
        trial.layout = layout
        overlaps[layout] = round(closeness(sample, trial.read).overlap, 6)
    best = max(overlaps, key=overlaps.__getitem__, default=None)
    return best if best and overlaps[best] >= max(2 * usual + min(3, 0.6 * boxes), 0.1 * boxes) else None


def _check_use(predictions: Predictions, path: Path, files: list[Path], dataset: Dataset) -> None:
    """Raises if nothing can be used, unless there is nothing yet, or it is all for another split."""
    problems, is_covered = list[Message](), False
    for image in filter(predictions.stamp, dataset.iter_images()):
        found, own = predictions.read(image, _ANY_SIZE)
        if found:
            return
        is_covered |= found is not None
        problems += own[:1] if found is None else []
    if problems:
        raise _unused(path, files, joined(" ", ["For example,", problems[0]]))
    if is_covered:
        return
    if strays := predictions.unmatched([]):
        index, reviewed = dataset.index_images(True, whole=True), set(dataset.iter_images())
        namesakes = (
            image for name in strays for each in (name, stem(name)) for image in index.ending_like(each)
        )
        if all(image in reviewed for image in namesakes):
            example = Path(next(dataset.iter_images())).name
            names = listed([Path(each).name for each in strays], 3)
            raise _unused(path, files, f"They name no image of this dataset, such as {example}, but {names}.")
        predictions.notices.append(f"The predictions in {path.name} are all for images of another split.")
    elif unread := [
        file
        for file in files
        if file not in predictions.read_once and file_stamp(file) and file.stat().st_size
    ]:
        raise _unused(path, unread, f"They are in no format that is read: {_FORMATS}.")


def _unused(path: Path, files: list[Path], cause: str) -> InputError:
    which = f" ({_some(files, path)})" if is_folder(path) else ""
    return InputError(joined(" ", [f"None of the predictions in {path}{which} can be used.", cause]))


def _some(files: Iterable[Path], top: Path) -> str:
    return listed(naturally_sorted([shown_from(top, file) for file in files]), 3)
