"""The labels under a dataset that it doesn't read: what to say of them, and what they forbid."""

import itertools
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.core.messages import Command, Message, Option, advice, joined
from hbb2obb_gui.core.words import listed
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.discovery.survey import LabelSource, Survey
from hbb2obb_gui.dataset.folders import Folders, is_folder, is_text, stem
from hbb2obb_gui.dataset.formats.base import EditableFormat, Format
from hbb2obb_gui.dataset.formats.registry import imported_format
from hbb2obb_gui.dataset.text import head_and_tail

_OPENED_FILES, _OFFERED_SETS, _NAMED_FILES = 3, 3, 20


class UnreadLabels(NamedTuple):
    text: str = ""  # Empty where nothing was found.
    folders: tuple[Path, ...] = ()  # What could be the `hbb_dir`: folders of labels, or files of many images.
    can_import: bool = False
    hides_all: bool = False  # All the dataset's labels are among them.


def labels_elsewhere(dataset: Dataset, predictions: str | None = None) -> UnreadLabels:
    """This walks the dataset."""
    sources = _unread(dataset, predictions)
    if own := _format_of_own_files(dataset):
        cause = f"The label files are {own.title}'s, not YOLO's:"
        text = advice(cause, "run {} on {}.", Command("import"), dataset.root.name)
        return UnreadLabels(joined(" ", filter(None, [text, _in_words(dataset, sources)])), (), True, True)
    if not (sources or dataset.has_labels):  # Labels too may have scores.
        sources = _unread(dataset, predictions, detectors=True)
    if not sources:
        return UnreadLabels()
    sets = () if dataset.has_labels else tuple(dataset.other_label_sets())[:_OFFERED_SETS]
    formats = [each.format for each in sources if each.format]
    can_import = dataset.lacks_labels and not all(isinstance(each, EditableFormat) for each in formats)
    lead = (
        "No labels were found for these images. "
        if not dataset.has_labels
        else "Most of these images have no labels. "
        if dataset.lacks_labels
        else f"The labels under review are {dataset.format.title}. "
    )
    hides_all = not dataset.has_labels and any(each.is_evident for each in sources)
    return UnreadLabels(joined("", [lead, _in_words(dataset, sources)]), sets, can_import, hides_all)


def refusal_to_label(dataset: Dataset, image: str, predictions: str | None) -> Message | None:
    """Why an unlabelled image must get no label file: it would lie beside labels that weren't read."""
    for source in _unread(dataset, predictions):
        if source.is_certain and source.files[0].exists() and _may_label(dataset, source, image):
            cause = f"Nothing was changed, since {image} may have labels already."
            anew = advice("", "To make new ones beside them, name their folder as {}.", Option("hbb_dir"))
            return joined(" ", [cause, _in_words(dataset, [source]), anew])
    return None


def foreign_format(path: Path) -> str | None:
    """The title of the format that `path` is or holds, of those that can be imported."""
    sources = Survey.nearby(path, Folders()).known_sources()
    formats = [each.format for each in sources] if is_folder(path) else [imported_format(path)]
    return next((each.title for each in formats if each and each.can_import), None)


def _unread(dataset: Dataset, predictions: str | None, *, detectors: bool = False) -> list[LabelSource]:
    return [
        each
        for each in dataset.unread_sources
        if (detectors and each.format) or not each.is_detectors
        if not (predictions and each.path.resolve().is_relative_to(predictions))
    ]


def _may_label(dataset: Dataset, source: LabelSource, image: str) -> bool:
    if not dataset.has_labels:
        return True
    if source.format == dataset.format:  # It is another version of the labels, or another person's.
        return False
    folder, _, name = image.rpartition("/")
    if folder not in dataset.survey.image_folders(source):
        return False
    if not source.is_folder:  # Beside other labels, it is their copy, and the image is a background.
        return not dataset.files.has_labels_for(folder)
    return dataset.survey.has_boxes_for(source, stem(name))


def _in_words(dataset: Dataset, sources: list[LabelSource]) -> Message:
    by_format: dict[Format | None, list[str]] = {}
    for each in sources:
        path = each.path / f"*{each.files[0].suffix}" if each.file_count > 1 else each.files[0]
        by_format.setdefault(each.format, []).append(dataset.relative(path))
    sentences = list[str]()
    for format, paths in by_format.items():
        files = listed(paths, _NAMED_FILES)
        if not format:
            sentences.append(f"{files} may hold labels in another form, which isn't read.")
        elif isinstance(format, EditableFormat):
            what = f"The {format.title} labels in {files} are not read."
            which = "one of them, or their folder," if len(paths) > 1 and format.many_images else "them"
            sentences.append(advice(what, "To review them, choose {} as {}.", which, Option("hbb_dir")))
        else:
            what = f"The {format.title} annotations in {files} are not read."
            sentences.append(advice(what, "To review them, first use {}.", Command("import")))
    return joined(" ", sentences)


def _format_of_own_files(dataset: Dataset) -> Format | None:
    """The format of the images' text files, if it is another tool's and not the one that they are read in."""
    files = (path for path in dataset.files.sample if is_text(path.name) and head_and_tail(path))
    formats = set(map(imported_format, itertools.islice(files, _OPENED_FILES)))
    return formats.pop() if len(formats) == 1 and dataset.format not in formats else None
