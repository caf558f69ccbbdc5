"""Which images an export, a merge or an import hands to a trainer, and in which split."""

from dataclasses import dataclass, replace

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.options import Choice, Number, Switch, check_options, option
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.exchange.collection import SET_ASIDE, Collection, LabelledImage, Notes

USUAL_VAL = 0.2
YOLO_TASKS = {"detect": "Boxes alone", "segment": "Polygons", "pose": "Keypoints"}
TRAINING = "what goes to training"  # The group of these options.


@dataclass(frozen=True)
class TrainingSelection:
    val: float | None = option(
        None,
        Number(float, 0, 0.9, step=0.05, suffix="% of the images, in whole scenes"),
        "the share to hold out where there is no val split",
        label="Validation",
        unset=f"{USUAL_VAL:.0%} for YOLO, else none",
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


def selected(collection: Collection, selection: TrainingSelection, progress: Progress) -> Collection:
    from hbb2obb_gui.dataset.exchange.validation import with_validation  # OpenCV is slow to import.

    items = wanted_items(collection.items, selection, collection.notes)
    if not items:
        raise InputError("\n".join(["There is no labelled image to write.", *collection.notes.lines()]))
    return with_validation(replace(collection, items=items), selection.val or 0, progress)


def wanted_items(
    items: list[LabelledImage], selection: TrainingSelection, notes: Notes
) -> list[LabelledImage]:
    if selection.unlabelled:
        return items
    if selection.sets_aside:
        return [item if item.labelled else _set_aside(item, notes) for item in items]
    kind = (
        "Unlabelled images, left out unless you give --unlabelled, since they would be learnt as background"
    )
    for item in items:
        notes.add(kind, item.origin, not item.labelled)
    return [item for item in items if item.labelled]


def _set_aside(item: LabelledImage, notes: Notes) -> LabelledImage:
    """It keeps its split's folder, so that an export puts it back there once it is labelled."""
    kind = f"Unlabelled images, put in images/{SET_ASIDE}, which data.yaml doesn't name"
    notes.add(kind, item.origin)
    return replace(item, split=SET_ASIDE, name=item.split / item.name)
