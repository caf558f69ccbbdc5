"""One of our datasets out, in any format that can be written."""

from pathlib import Path

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Command, joined, remedy
from hbb2obb_gui.core.progress import SILENT, Progress
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.formats.base import WriteOptions
from hbb2obb_gui.dataset.formats.collection import Collection, Notes
from hbb2obb_gui.dataset.formats.registry import export_formats
from hbb2obb_gui.tasks.exchange.reading import read_items, without_empty_boxes
from hbb2obb_gui.tasks.exchange.selection import (
    USUAL_SELECTION,
    TrainingSelection,
    prepared,
    with_joined_skeletons,
)
from hbb2obb_gui.tasks.exchange.staging import Summary, check_out, staged

_MOST_CLASSES = 100_000


def export_dataset(
    dataset: Dataset,
    kind: str,
    out: Path,
    *,
    selection: TrainingSelection = USUAL_SELECTION,
    by_split: bool = False,
    voc_inclusive: bool = False,
    progress: Progress = SILENT,
) -> Summary:
    """Exports the label files as they are saved. `kind` is a format's key."""
    check_out(out, [dataset.root, dataset.label_folder])
    format = export_formats()[kind]
    collection = prepared(_read(dataset, progress), format, selection, progress)
    with staged(out) as folder:
        format.write(collection, folder, WriteOptions(by_split, voc_inclusive), progress)
    return Summary(collection.summary(), collection.notes.lines())


def _read(dataset: Dataset, progress: Progress) -> Collection:
    notes, names, items = Notes(), dataset.names, []
    highest = max(names.by_id, default=-1)
    for item, _ in read_items(dataset, notes, progress):
        ids = item.boxes.classes.tolist()
        unnamed = sum(class_id not in names.by_id for class_id in ids)
        notes.add("Boxes of a class without a name, which is called by its number", item.origin, unnamed)
        highest = max([highest, *ids])
        if highest >= _MOST_CLASSES:
            place = item.origin if highest in ids else names.path
            raise InputError(
                f"{place} has the class id {highest:,}.", remedy("Renumber it with {}.", Command("remap"))
            )
        items.append(without_empty_boxes(item, notes))
    if not items:
        raise InputError(joined("\n", [f"{dataset.root} has no image to export.", *notes.lines()]))
    collection = Collection([names.label(class_id) for class_id in range(highest + 1)], items, notes)
    skeleton_of = dataset.format.skeleton_finder(dataset)
    declared = [(dataset.classes.id_of(name), each) for name, each in dataset.files.declared_skeletons()]
    declared += [(class_id, each) for class_id in names.by_id if (each := skeleton_of(class_id))]
    return with_joined_skeletons(collection, declared)
