"""One of our datasets out, as YOLO, COCO or Pascal VOC."""

from pathlib import Path

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import SILENT, Progress
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.exchange.coco import write_coco
from hbb2obb_gui.dataset.exchange.collection import Collection, Notes, Summary
from hbb2obb_gui.dataset.exchange.objects import ObjectReader
from hbb2obb_gui.dataset.exchange.poses import with_joined_skeletons
from hbb2obb_gui.dataset.exchange.reading import read_items, without_empty_boxes
from hbb2obb_gui.dataset.exchange.selection import USUAL_SELECTION, TrainingSelection, selected
from hbb2obb_gui.dataset.exchange.staging import check_out, staged
from hbb2obb_gui.dataset.exchange.voc import write_voc
from hbb2obb_gui.dataset.exchange.yolo import fit_yolo, write_yolo

EXPORT_FORMATS = {"yolo": "YOLO (Ultralytics)", "coco": "COCO JSON", "voc": "Pascal VOC XML"}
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
    """Exports the label files as they are saved."""
    check_out(out, [dataset.root, dataset.label_folder])
    collection = _read(dataset, progress)
    if kind == "yolo":
        collection = fit_yolo(collection, selection, progress)
    else:
        collection = selected(collection, selection, progress)
        turned = "Images with an EXIF orientation, which a reader must apply for the boxes to fit"
        for item in collection.items:
            collection.notes.add(turned, item.origin, item.turned)
    with staged(out) as folder:
        if kind == "coco":
            write_coco(collection, folder, progress, by_split=by_split)
        elif kind == "voc":
            write_voc(collection, folder, progress, inclusive=voc_inclusive)
        else:
            write_yolo(collection, folder, progress)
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
                f"{place} has the class id {highest:,}. Renumber it with `hbb2obb-review remap`."
            )
        items.append(without_empty_boxes(item, notes))
    if not items:
        raise InputError("\n".join([f"{dataset.root} has no image to export.", *notes.lines()]))
    collection = Collection([names.label(class_id) for class_id in range(highest + 1)], items, notes)
    return with_joined_skeletons(collection, ObjectReader(dataset).declared_skeletons())
