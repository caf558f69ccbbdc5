"""Which class a predicted id means, where the predictions don't name it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.formats.coco.file import CocoFile
from hbb2obb_gui.dataset.formats.predictions.base import Found, Predictions
from hbb2obb_gui.dataset.formats.predictions.layouts import closeness, labelled_sample
from hbb2obb_gui.dataset.labels.classes import class_name

COCO_80 = [n for n in range(1, 91) if n not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]  # Their ids.
_UNNAMED_CLASSES = range(1_000)


def has_coco_80(names: Mapping[int, str]) -> bool:
    return len(names) == len(COCO_80) and names.get(0) == "person"


def reviewed_categories(dataset: Dataset) -> dict[int, str]:
    """The class names by their ids in the COCO files under review."""
    files = [each for each in dataset.files.parsed().values() if isinstance(each, CocoFile)]
    pairs = (pair for file in reversed(files) for pair in file.categories.items())
    return {int(key): each.name.strip() for key, each in pairs if key.isdecimal()}


class Numbering(NamedTuple):
    mapping: dict[int, int]  # The dataset's classes, by the predictions' ids.
    words: str
    detector_ids: range = range(0)  # Where the detector has more classes than the dataset.


def better_numbering(predictions: Predictions, dataset: Dataset) -> Numbering | None:
    """Another meaning of the ids that fits the labels far better."""
    ours = {class_name(name): key for key, name in reversed(dataset.names.by_id.items())}

    def by_name(names: Mapping[int, str]) -> dict[int, int]:
        return {
            key: ours[class_name(name)] for key, name in sorted(names.items()) if class_name(name) in ours
        }

    def surer(image: str, size: Size) -> Found:
        """Detectors repeat a box with other classes, at a low confidence."""
        found, problems = predictions.read(image, size)
        ids.update(found.classes.tolist() if found else ())
        return found[found.scores >= found.scores.max() / 4] if found else None, problems

    ids = {0} if predictions.counts_from_zero else set[int]()
    pairs = closeness(labelled_sample(dataset, predictions.stamp), surer).classes
    same = {each: each for each in dataset.names.by_id or _UNNAMED_CLASSES}
    usual = by_name(predictions.names) if predictions.names else same
    categories = by_name(reviewed_categories(dataset)) or (usual if predictions.names else {})
    best, most, telling = None, 0, ids & {0, *usual}  # A numbering must account for these ids.
    for numbering in _numberings(same, categories, has_coco_80(dataset.names.by_id)):
        mapping = numbering.mapping
        if any(each not in mapping and each not in numbering.detector_ids for each in telling):
            continue
        fitting = [theirs for own, theirs in pairs if mapping.get(theirs) == own]
        gained = [theirs for theirs in fitting if usual.get(theirs) != mapping[theirs]]
        lost = sum(usual.get(theirs) == own != mapping.get(theirs) for own, theirs in pairs)
        is_clear = len(gained) >= max(1 if categories else 2, 4 * lost) and len(fitting) >= 0.7 * len(pairs)
        # One known class is no proof: the labels may be wrong.
        is_proven = is_clear and (len(set(gained)) > 1 or gained[0] not in usual or not ours)
        if is_proven and len(fitting) > most:
            best, most = numbering, len(fitting)
    return best


def _numberings(same: dict[int, int], categories: dict[int, int], is_coco_80: bool) -> Iterator[Numbering]:
    """The usual ways to number a dataset's classes, the likeliest first."""
    yield Numbering(categories, "they are the annotations' category ids")
    in_order = dict(enumerate(categories.values()))
    for mapping, subject in ((same, "they"), (in_order, "the categories")):
        for first in (0, 1):
            yield Numbering(_shifted(mapping, first), f"{subject} are counted from {first}")
    yield Numbering(_shifted(categories, -1), "they are the category ids less 1")
    if max(categories, default=0) > len(categories):  # With gaps, they may be some of COCO's own.
        among_80 = {at: categories[key] for at, key in enumerate(COCO_80) if key in categories}
        for first in (0, 1):
            words = f"COCO's 80 classes are counted from {first}"
            yield Numbering(_shifted(among_80, first), words, range(first, first + len(COCO_80)))
    if is_coco_80:
        yield Numbering({key: at for at, key in enumerate(COCO_80)}, "they are COCO's category ids")


def _shifted(mapping: dict[int, int], step: int) -> dict[int, int]:
    return {key + step: each for key, each in mapping.items() if key + step >= 0}
