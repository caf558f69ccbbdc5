"""Ready-made detections, or a second annotator's labels, in place of a model: finding how to read them."""

import copy
import os
from collections.abc import Iterable
from pathlib import Path

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Message, Option, advice, joined
from hbb2obb_gui.core.words import listed
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.discovery.roots import absolute
from hbb2obb_gui.dataset.folders import Listing, is_folder, is_text, naturally_sorted, shown_from, stem
from hbb2obb_gui.dataset.formats import registry
from hbb2obb_gui.dataset.formats.base import Format
from hbb2obb_gui.dataset.formats.coco.format import Coco
from hbb2obb_gui.dataset.formats.columns import CLASS, CONFIDENCE, Columns
from hbb2obb_gui.dataset.formats.dota_results import DotaResults, without_repetitions
from hbb2obb_gui.dataset.formats.named_rows import NamedRows
from hbb2obb_gui.dataset.formats.predictions.annotated import read_by
from hbb2obb_gui.dataset.formats.predictions.base import COLUMNS, Predictions
from hbb2obb_gui.dataset.formats.predictions.coco_results import CocoPredictions
from hbb2obb_gui.dataset.formats.predictions.files import by_format, files_in, holds_coco_results
from hbb2obb_gui.dataset.formats.predictions.layouts import Layout, Sample, closeness, labelled_sample
from hbb2obb_gui.dataset.formats.predictions.text import FolderPredictions
from hbb2obb_gui.dataset.formats.registry import YOLO
from hbb2obb_gui.dataset.text import excerpt, head_and_tail

_ANY_SIZE = (1_000, 1_000)
_RESULTS_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".xml", ".pkl", ".npy", ".npz", ".zip", ".parquet")


def open_predictions(
    path: Path, dataset: Dataset, columns: Columns | None = None, layout: Layout | None = None
) -> Predictions:
    """With `columns`, else in the layout that fits the labels. `layout` is what an earlier call found."""
    path = absolute(path)
    if not os.path.lexists(path):
        raise InputError(f"The predictions {path} don't exist. Name their folder or their file.")
    files = _Files(path, dataset)
    predictions, used = files.read(columns)
    if layout:
        predictions.layout = layout
    else:
        _choose_layout(predictions, path, dataset, columns)
        _check_use(predictions, files, dataset)
    if unused := files.passed_over(used, predictions):
        text = f"Passed over in {path.name}, and not used as predictions: {_some(unused)}."
        predictions.notices.append(text)
    if not files.names:  # A run may be about to fill it, in any format.
        predictions.read_once.append(path)
    return predictions


class _Files:
    """The file that the user has named, or those of the folder."""

    def __init__(self, path: Path, dataset: Dataset) -> None:
        self.path, self._dataset, self._is_folder = path, dataset, is_folder(path)
        self.top = path if self._is_folder else path.parent
        names = files_in(path) if self._is_folder else [path.name]
        reviewed = {shown_from(self.top, each) for each in dataset.files.shared}
        self.names = [name for name in names if name not in reviewed] or names
        self._by_format = by_format(self.top, self.names)

    def read(self, columns: Columns | None) -> tuple[Predictions, list[str]]:
        """With the files that are used."""
        top, dataset = self.top, self._dataset
        format, files = self._chosen()
        if format == Coco() and len(files) == 1:
            return CocoPredictions(top / files[0], dataset, columns), files
        if self._is_folder and (format == YOLO or (columns and _are_plain_rows(format, columns))):
            return FolderPredictions(top, files, dataset, columns), files
        if format == YOLO:
            raise InputError(f"{self.path} holds the predictions of one image. Name its folder.")
        return read_by(format, top, files, dataset, columns), files

    def _chosen(self) -> tuple[Format, list[str]]:
        texts = list(filter(is_text, self.names))
        if by_class := self._class_files(texts):
            return DotaResults(), by_class
        if YOLO not in self._by_format and (results := self._coco_results()):
            return Coco(), results
        for format, files in self._by_format.items():
            if format != Coco():
                return format, without_repetitions(files) if format == DotaResults() else files
        # COCO files with no scores come last: they may be the annotations that the others were made for.
        annotations = self._by_format.get(Coco(), [])
        other_json = [name for name in filter(Coco().has_suffix, self.names) if name not in annotations]
        if len(other_json) == 1 and (annotations or not texts):  # Its reader tells what is wrong with it.
            return Coco(), other_json
        if annotations:
            return Coco(), annotations
        if self._is_folder and (texts or not self.names):
            return YOLO, texts
        raise self.unknown()

    def _class_files(self, texts: list[str]) -> list[str]:
        """darknet's results, where most text files are named like a class, and none like an image."""
        classes = {f"{name}.txt" for name in self._dataset.names.by_id.values()}
        if len(texts) > 2 * len(classes) + 2:  # A log or a list of images may lie there too.
            return []
        files = [name for name in texts if name.rpartition("/")[2] in classes]
        return [] if files and any(map(self._dataset.index_images(whole=True).ending_like, texts)) else files

    def _coco_results(self) -> list[str]:
        """One list of results, or whole COCO files with scores."""
        results = [name for name in self._by_format.get(Coco(), ()) if holds_coco_results(self.top / name)]
        if all(Coco().recognises(self.top / name) for name in results):
            return results
        results = [name for name in results if "/" not in name] or results
        if len(results) > 1:
            raise InputError(f"{self.path} holds several results files. Name one: {_some(results)}.")
        return results

    def passed_over(self, used: list[str], predictions: Predictions) -> set[str]:
        if len(used) == len(self.names):
            return set()
        names = {name for name in self.names if name.lower().endswith(_RESULTS_SUFFIXES)}
        read = (shown_from(self.top, each) for each in predictions.read_once)
        return names.union(*self._by_format.values()).difference(used, read)

    def unused(self, cause: str) -> InputError:
        which = f" ({_some(self.names)})" if self._is_folder else ""
        return InputError(joined(" ", [f"None of the predictions in {self.path}{which} can be used.", cause]))

    def unknown(self) -> InputError:
        formats = ", ".join(each.title for each in registry.FORMATS)
        start = head_and_tail(self.top / self.names[0])[:100].decode(errors="ignore")
        example = f" {self.names[0]} starts with {excerpt(start)}." if start[:1] in ("{", "[") else ""
        return self.unused(f"They are in no format that is read: {formats}.{example}")


def _are_plain_rows(format: Format, columns: Columns) -> bool:
    """Stated columns hold for any text file of one image. A name that comes first may have spaces."""
    if format == NamedRows():
        return bool(columns.place_of(CLASS))
    return format.has_suffix(".txt") and not format.many_images


def _choose_layout(predictions: Predictions, path: Path, dataset: Dataset, stated: Columns | None) -> None:
    sample = labelled_sample(dataset, predictions.stamp)
    if not stated and (better := _better_layout(predictions, sample)) and better.columns:
        predictions.layout = better
        is_certain = CLASS in better.columns.words and CONFIDENCE not in better.columns.words
        certain = " Every detection counts as certain." if is_certain else ""
        predictions.notices.append(
            advice(
                f"The predictions in {path.name} fit the labels only as “{better.columns}”, so that is how "
                f"they are read. Any further field is ignored, unless it is a track id.{certain}",
                "If that is wrong, say what their fields are with {}.",
                Option(COLUMNS),
            )
        )
    else:
        predictions.check_layout()
        if _match_nothing(predictions, sample):
            text = f"The predictions in {path.name} match none of the sampled labels, so they may be misread."
            predictions.notices.append(advice(text, "Say what their fields are with {}.", Option(COLUMNS)))
    if predictions.layout.surest == 100:
        predictions.notices.append(f"The confidences in {path.name} are read as percentages.")


def _match_nothing(predictions: Predictions, sample: Sample) -> bool:
    """Though there are several of both, and the files leave their numbers in doubt."""
    overlap, _, boxes = closeness(sample, predictions.read)
    if overlap or boxes < 2 or not any(predictions.other_layouts()):
        return False
    return sum(len(predictions.read(image, size)[0] or ()) for image, size, _ in sample) > 1


def _better_layout(predictions: Predictions, sample: Sample) -> Layout | None:
    """Another layout, if it fits the labels well over twice as closely, and by more than chance."""
    usual, _, boxes = closeness(sample, predictions.read)
    needed = max(2 * usual + min(3, 0.3 + 0.3 * boxes), 0.1 * boxes)
    if needed > boxes:  # Even a perfect fit would fall short.
        return None
    trial, overlaps = copy.copy(predictions), dict[Layout, float]()
    for layout in predictions.other_layouts():
        trial.layout = layout
        overlaps[layout] = round(closeness(sample, trial.read).overlap, 6)
    best = max(overlaps, key=overlaps.__getitem__, default=None)
    return best if best and overlaps[best] >= needed else None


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
        cure = advice("", "If their fields are in another order, give {}.", Option(COLUMNS))
        raise files.unused(
            joined(" ", ["For example,", problems[0], *[cure] * any(predictions.other_layouts())])
        )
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
    elif not files.names and not is_folder(files.top / "labels") and (pictures := Listing(files.top).images):
        raise InputError(
            f"{files.path} holds only pictures ({_some(pictures)}). Have the detector save its boxes too, as "
            "save_txt and save_conf do in Ultralytics."
        )


def _some(names: Iterable[str]) -> str:
    return listed(naturally_sorted(list(names)), 3)
