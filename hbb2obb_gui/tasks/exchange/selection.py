"""What an export, a merge or an import hands to a trainer: which images, in which split and form."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from hbb2obb_gui.core.boxes import Box, Boxes, Form
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import (
    Option,
    advice,
    joined,
)
from hbb2obb_gui.core.options import Choice, Number, Switch, check_options, option
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.formats.base import Format
from hbb2obb_gui.dataset.formats.collection import SET_ASIDE, Collection, LabelledImage, Notes
from hbb2obb_gui.dataset.formats.registry import YOLO
from hbb2obb_gui.dataset.formats.skeletons import Skeleton, rearranged

YOLO_TASKS = {"detect": "Boxes alone", "segment": "Polygons", "pose": "Keypoints"}
TRAINING = "what goes to training"  # The group of these options.


@dataclass(frozen=True)
class TrainingSelection:
    val: float | None = option(
        None,
        Number(float, 0, 0.9, step=0.05, suffix="% of the images, in whole scenes"),
        "the share to hold out where there is no val split",
        label="Validation",
        unset=f"{YOLO.usual_val:.0%} for YOLO, else none",
        group=TRAINING,
    )
    unlabelled: bool = option(
        False,
        Switch(),
        "keep unlabelled images, as background",
        label="Unlabelled images too",
        group=TRAINING,
    )
    task: str | None = option(
        None,
        Choice(YOLO_TASKS),
        "YOLO: write boxes, polygons or keypoints",
        label="Shapes",
        unset="as the labels have them",
        group=TRAINING,
    )
    sets_aside: bool = False  # Unlabelled images that are left out of the splits go to SET_ASIDE.

    def __post_init__(self) -> None:
        check_options(self)


USUAL_SELECTION = TrainingSelection()


def prepared(
    collection: Collection, format: Format, selection: TrainingSelection, progress: Progress
) -> Collection:
    """The collection as `format.write` needs it, with a note of every change."""
    from hbb2obb_gui.tasks.exchange.validation import with_validation  # OpenCV is slow to import.

    collection = format.fitted(collection, selection.task, progress)
    items = wanted_items(collection.items, selection, collection.notes)
    if not items:
        raise InputError(joined("\n", ["There is no labelled image to write.", *collection.notes.lines()]))
    share = format.usual_val if selection.val is None else selection.val
    return format.arranged(with_validation(replace(collection, items=items), share, progress))


def wanted_items(
    items: list[LabelledImage], selection: TrainingSelection, notes: Notes
) -> list[LabelledImage]:
    if selection.unlabelled:
        return items
    if selection.sets_aside:
        return [item if item.labelled else _set_aside(item, notes) for item in items]
    sentence = "left out unless you choose {}, since they would be learnt as background"
    kind = advice("Unlabelled images,", sentence, Option("unlabelled", command="export"))
    for item in items:
        notes.add(kind, item.origin, not item.labelled)
    return [item for item in items if item.labelled]


def _set_aside(item: LabelledImage, notes: Notes) -> LabelledImage:
    """It keeps its split's folder, so that an export puts it back there once it is labelled."""
    kind = f"Unlabelled images, put in images/{SET_ASIDE}, which data.yaml doesn't name"
    notes.add(kind, item.origin)
    return replace(item, split=SET_ASIDE, name=item.split / item.name)


def with_joined_skeletons(
    collection: Collection, declared: Iterable[tuple[int, Skeleton]] = ()
) -> Collection:
    """Give all the poses of a class one skeleton, whichever dataset or file each came from.

    `declared` are the skeletons that the sources give their classes, whether or not a box uses them.
    """
    used = [
        (box.class_id, details.skeleton)
        for item in collection.items
        if any(each.skeleton for each in item.details)
        for box, details in item.detailed_boxes()
        if details.skeleton
    ]
    skeletons: dict[int, Skeleton] = {}
    places: dict[tuple[int, Skeleton], list[int]] = {}
    for class_id, own in dict.fromkeys([*declared, *used]):
        earlier = skeletons.get(class_id, own)
        skeletons[class_id], places[class_id, own] = earlier.joined(own)
        name = collection.names[class_id]
        if len(skeletons[class_id].names) != min(len(earlier.names), len(own.names)):
            collection.notes.add("Classes whose keypoints differ by source, and now have them all", name)
        elif any(earlier.names) != any(own.names):
            collection.notes.add("Classes whose unnamed keypoints are taken to be the named ones", name)

    def placed(box: Box, own: Skeleton | None) -> Box:
        if not (own and box.outline and box.form is Form.POSE):
            return box
        count = len(skeletons[box.class_id].names)
        return box._replace(outline=rearranged(box.outline, places[box.class_id, own], count))

    items = []
    for item in collection.items:
        if any(each.skeleton for each in item.details):
            boxes = [placed(box, details.skeleton) for box, details in item.detailed_boxes()]
            item = replace(item, boxes=Boxes.of(boxes))
        items.append(item)
    return replace(collection, items=items, skeletons=skeletons)
