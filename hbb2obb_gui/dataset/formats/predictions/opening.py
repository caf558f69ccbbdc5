"""Ready-made detections, or a second annotator's labels, in place of a model: finding how to read them."""

import copy
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Message, Option, advice, joined
from hbb2obb_gui.core.words import listed
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.discovery.roots import absolute
from hbb2obb_gui.dataset.folders import (
    is_folder,
    is_text,
    naturally_sorted,
    shown_from,
    stem,
    walk,
)
from hbb2obb_gui.dataset.formats import registry
from hbb2obb_gui.dataset.formats.base import Format
from hbb2obb_gui.dataset.formats.coco.format import Coco
from hbb2obb_gui.dataset.formats.columns import CLASS, CONFIDENCE, Columns
from hbb2obb_gui.dataset.formats.dota_results import DotaResults, without_repetitions
from hbb2obb_gui.dataset.formats.named_rows import NamedRows
from hbb2obb_gui.dataset.formats.predictions.annotated import read_by
from hbb2obb_gui.dataset.formats.predictions.base import COLUMNS, Predictions
from hbb2obb_gui.dataset.formats.predictions.coco_results import CocoPredictions, holds_results
from hbb2obb_gui.dataset.formats.predictions.layouts import Layout, closeness, labelled_sample
from hbb2obb_gui.dataset.formats.predictions.text import FolderPredictions
from hbb2obb_gui.dataset.formats.registry import YOLO
from hbb2obb_gui.dataset.names.choice import YAML_SUFFIXES, is_names_file

_SNIFFED_FILES = 40  # Of each suffix, unless a format of many images is among them.
_ANY_SIZE = (1_000, 1_000)
_NO_RESULTS = (*YAML_SUFFIXES, ".log", ".md", ".db", ".ini")
_RESULTS_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".xml", ".pkl", ".npy", ".npz", ".zip", ".parquet")


def open_predictions(
    path: Path, dataset: Dataset, columns: Columns | None = None, layout: Layout | None = None
) -> Predictions:
    """With `columns`, else in the layout that fits the labels. `layout` is what an earlier call found."""
    path = absolute(path)
    if not os.path.lexists(path):
        raise InputError(f"The predictions {path} don't exist. Name their folder or their file.")
    files, failure = _Files(path, dataset), None
    readers = list(files.readers(columns))
    for own, reader in readers:
        try:
            predictions = reader()
            if layout:
                predictions.layout = layout
            else:
                _choose_layout(predictions, path, dataset, columns)
            if not layout or len(readers) > 1:
                _check_use(predictions, files, dataset)
        except InputError as error:
            failure = failure or error
            continue
        if unused := files.passed_over(own, predictions):
            text = f"Passed over in {path.name}, and not used as predictions: {_some(unused)}."
            predictions.notices.append(text)
        if not files.names:  # A run may be about to fill it, in any format.
            predictions.read_once.append(path)
        return predictions
    raise failure or files.unknown()


class _Files:
    """Those that might hold predictions, by their paths from `top`: a `Path` for each would be slow."""

    def __init__(self, path: Path, dataset: Dataset) -> None:
        self.path, self._dataset = path, dataset
        self.top = path if is_folder(path) else path.parent
        self.names = self._listed() if self.top == path else [path.name]
        self._by_format = self._sorted_by_format()

    def _listed(self) -> list[str]:
        """With no others, the pictures, unless a run has yet to add its text to them."""
        names, pictures = list[str](), list[str]()
        for folder, listing in walk(self.top):
            if listing.error and folder == self.top:
                raise InputError(f"{folder} can't be read: {listing.error}.")
            start = "".join(f"{part}/" for part in folder.relative_to(self.top).parts)
            kept = (name for name in listing.others if not name.lower().endswith(_NO_RESULTS))
            names += [start + name for name in kept if not is_names_file(name)]
            pictures += [] if names else [start + name for name in listing.images]
        if not names:
            return [] if is_folder(self.top / "labels") else pictures
        reviewed = {shown_from(self.top, each) for each in self._dataset.files.shared}
        return [name for name in names if name not in reviewed] or names

    def _sorted_by_format(self) -> dict[Format, list[str]]:
        """By the registry's precedence. Files of one image each go by a sample of those with their suffix."""
        by_suffix, found = defaultdict(list), defaultdict(list)
        for name in self.names:
            by_suffix[name.rpartition(".")[2].lower()].append(name)
        for alike in by_suffix.values():
            seen = {name: _format_of(self.top / name) for name in alike[:: len(alike) // _SNIFFED_FILES + 1]}
            if any(each and each.many_images for each in seen.values()):
                seen = {name: seen.get(name) or _format_of(self.top / name) for name in alike}
            votes = Counter(each for each in seen.values() if each and not each.many_images)
            usual = max(votes, key=votes.__getitem__, default=None)
            for name in alike:
                own = seen.get(name)
                # An empty or damaged file looks like nothing, but is still some image's.
                if format := own if own and own.many_images else usual:
                    found[format].append(name)
        return {format: found[format] for format in registry.FORMATS if format in found}

    def readers(self, columns: Columns | None) -> Iterator[tuple[list[str], Callable[[], Predictions]]]:
        """The files to use, with their reader. Only text, which may be several things, gets a second try."""
        top, dataset, texts = self.top, self._dataset, list(filter(is_text, self.names))
        results = [name for name in self._by_format.get(Coco(), ()) if holds_results(top / name)]
        # COCO files with no scores come last: they may be the annotations that the others were made for.
        format = min(self._by_format, key=lambda each: each == Coco() and not results, default=None)
        own, rows = self._by_format.get(format or YOLO, texts), partial(FolderPredictions, top, dataset)
        if (format == Coco() or not (format or texts)) and (file := self._results_file(results, own)):
            yield [file], partial(CocoPredictions, top / file, dataset)
        elif format not in (None, YOLO) and format:
            is_by_name = format == NamedRows() and columns and not columns.place_of(CLASS)
            if columns and is_text(own[0]) and self.path == top and not (format.many_images or is_by_name):
                yield own, rows
            own = without_repetitions(results if format == Coco() and results else own)
            yield own, partial(read_by, format, top, own, dataset, columns)
        elif self.path == top and (texts or not self.names):
            yield own, rows
        elif format:
            raise InputError(f"{self.path} holds the predictions of one image. Name its folder.")
        classes = {f"{name}.txt" for name in dataset.names.by_id.values()}
        if by_class := [name for name in texts if name.rpartition("/")[2] in classes]:
            yield by_class, partial(read_by, DotaResults(), top, by_class, dataset, columns)

    def _results_file(self, results: list[str], coco_files: list[str]) -> str | None:
        """The one file of COCO results. JSON that looks like nothing is tried too, to tell what is wrong."""
        results = [name for name in results if "/" not in name] or results
        if len(results) > 1 and not all(Coco().recognises(self.top / name) for name in results):
            raise InputError(f"{self.path} holds several results files. Name one: {_some(results)}.")
        others = (name for name in self.names if name not in coco_files or self.path != self.top)
        results = results or list(islice(filter(Coco().has_suffix, others), 1))
        return results[0] if len(results) == 1 else None

    def passed_over(self, used: Iterable[str], predictions: Predictions) -> set[str]:
        names = {name for name in self.names if name.lower().endswith(_RESULTS_SUFFIXES)}
        read = (shown_from(self.top, each) for each in predictions.read_once)
        return names.union(*self._by_format.values()).difference(used, read)

    def unused(self, cause: str) -> InputError:
        which = f" ({_some(self.names)})" if self.path == self.top else ""
        return InputError(joined(" ", [f"None of the predictions in {self.path}{which} can be used.", cause]))

    def unknown(self) -> InputError:
        formats = ", ".join(each.title for each in registry.FORMATS)
        return self.unused(f"They are in no format that is read: {formats}.")


def _format_of(file: Path) -> Format | None:
    if holds_results(file):
        return Coco()
    # YOLO's rows are the least distinct.
    formats = sorted(registry.FORMATS, key=lambda each: (each == YOLO, not each.many_images))
    return next((each for each in formats if each.has_suffix(file.name) and each.recognises(file)), None)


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


def _check_use(predictions: Predictions, files: _Files, dataset: Dataset) -> None:
    """Raises if nothing can be used, unless there is nothing yet, or it is all for another split."""
    problems, is_covered = list[Message](), False
    for image in filter(predictions.stamp, dataset.iter_images()):
        found, own = predictions.read(image, _ANY_SIZE)
        if found:
            return
        is_covered |= found is not None
        problems += own[:1] if found is None else []
    if problems:
        raise files.unused(joined(" ", ["For example,", problems[0]]))
    if is_covered:
        return
    if strays := predictions.unmatched([]):
        index, reviewed = dataset.index_images(True, whole=True), set(dataset.iter_images())
        if all(
            reviewed.issuperset(index.ending_like(each) or index.ending_like(stem(each))) for each in strays
        ):
            example, names = Path(min(reviewed)).name, _some(Path(each).name for each in strays)
            raise files.unused(f"They name no image of this dataset, such as {example}, but {names}.")
        predictions.notices.append(f"The predictions in {files.path.name} are all for another split.")
    elif any(files.top / name not in predictions.read_once for name in files.names):
        raise files.unknown()


def _some(names: Iterable[str]) -> str:
    return listed(naturally_sorted(list(names)), 3)
