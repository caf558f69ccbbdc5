"""The second half of an import, an export or a merge: choose the images and their splits, and write them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.core.boxes import Box, Boxes, Form
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Option, advice, joined
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.formats.base import Format, WriteOptions
from hbb2obb_gui.dataset.formats.collection import SET_ASIDE, Collection, LabelledImage
from hbb2obb_gui.dataset.formats.skeletons import Skeleton, rearranged
from hbb2obb_gui.tasks.exchange.staging import Summary, check_out, staged
from hbb2obb_gui.tasks.options import TrainingOptions

_SET_ASIDE = f"Unlabelled images, put in images/{SET_ASIDE}, which data.yaml doesn't name"
_LEFT_OUT = advice(
    "Unlabelled images,",
    "left out unless you choose {}, since they would be learnt as background",
    Option("unlabelled", command="export"),
)


class NewDataset(NamedTuple):
    """It has passed every check of its inputs. Nothing is written until `write`."""

    collection: Collection
    format: Format
    table: Sequence[Sequence[str]] = ()  # Of its classes.
    inputs: Sequence[Path] = ()  # The folders that it must not be written into.
    options: WriteOptions = WriteOptions()

    @property
    def outcome(self) -> Summary:
        return Summary(self.collection.summary(), self.collection.notes.lines(), self.table)

    def write(self, out: Path, progress: Progress) -> Summary:
        check_out(out, self.inputs)
        with staged(out) as folder:
            self.format.write(self.collection, folder, self.options, progress)
        return self.outcome


def prepared(
    collection: Collection,
    format: Format,
    options: TrainingOptions,
    progress: Progress,
    *,
    skeletons: Iterable[tuple[int, Skeleton]] = (),
    sets_aside: bool = False,
) -> Collection:
    """The collection as `format.write` needs it, with a note of every change.

    `skeletons` are those that the source gives its classes, whether or not a box uses them. With
    `sets_aside`, unlabelled images that aren't wanted are kept in a folder of their own.
    """
    from hbb2obb_gui.tasks.exchange.validation import with_validation  # OpenCV is slow to import.

    collection = format.fitted(_with_joined_skeletons(collection, skeletons), options.task, progress)
    notes, items = collection.notes, list[LabelledImage]()
    for item in collection.items:
        if item.labelled or options.unlabelled:
            items.append(item)
        elif sets_aside:
            notes.add(_SET_ASIDE, item.origin)
            # It keeps its split's folder, so that an export puts it back there once it is labelled.
            items.append(replace(item, split=SET_ASIDE, name=item.split / item.name))
        else:
            notes.add(_LEFT_OUT, item.origin)
    if not items:
        raise InputError(joined("\n", ["There is no image to write.", *notes.lines()]))
    share = format.usual_val if options.val is None else options.val
    return format.arranged(with_validation(replace(collection, items=items), share, progress))


def _with_joined_skeletons(collection: Collection, declared: Iterable[tuple[int, Skeleton]]) -> Collection:
    """Give all the poses of a class one skeleton, whichever dataset or file each came from."""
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
