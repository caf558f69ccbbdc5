"""The second half of an import, an export or a merge: choose the images and their splits, and write them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hbb2obb_gui.core.boxes import NO_TRACK, Box, Boxes, Form
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Option, advice, joined
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.formats.base import Format, WriteOptions
from hbb2obb_gui.dataset.formats.collection import SET_ASIDE, Collection, LabelledImage
from hbb2obb_gui.dataset.formats.skeletons import Skeleton, rearranged
from hbb2obb_gui.dataset.frames import Frames
from hbb2obb_gui.tasks.exchange.staging import Summary, check_out, staged
from hbb2obb_gui.tasks.options import ImportOptions, TrainingOptions

_SET_ASIDE = f"Unlabelled images, put in images/{SET_ASIDE}, which data.yaml doesn't name"
_LEFT_OUT = advice(
    "Unlabelled images,",
    "left out unless you choose {}, since they would be learnt as background",
    Option("unlabelled", command="export"),
)
_NO_TRACKS = "Track ids, left out since a trainer would refuse them"
_USUAL = WriteOptions()


class NewDataset:
    """A collection as its format can hold it, with a note of every change. Only `write` writes anything."""

    def __init__(
        self,
        source: Collection,
        format: Format,
        options: TrainingOptions,
        progress: Progress,
        frames: Frames = Frames.AUTO,
    ) -> None:
        from hbb2obb_gui.tasks.exchange.validation import with_validation  # OpenCV is slow to import.

        fitted = format.fitted(_with_joined_skeletons(source), options.task, progress)
        share = format.usual_val if options.val is None else options.val
        self.collection = format.arranged(
            with_validation(_selected(fitted, options), share, frames, progress)
        )
        for item in () if format.keeps_tracks else self.collection.items:
            self.collection.notes.add(_NO_TRACKS, item.origin, int((item.boxes.track_ids > NO_TRACK).sum()))
        self.table: Sequence[Sequence[str]] = ()  # Of its classes, for the summary.
        self.inputs: Sequence[Path] = ()  # The folders that it must not be written into.
        self._format = format

    @property
    def outcome(self) -> Summary:
        return Summary(self.collection.summary(), self.collection.notes.lines(), self.table)

    def write(self, out: Path, progress: Progress, options: WriteOptions = _USUAL) -> Summary:
        check_out(out, self.inputs)
        with staged(out) as folder:
            self._format.write(self.collection, folder, options, progress)
        return self.outcome


def _selected(collection: Collection, options: TrainingOptions) -> Collection:
    """Without the unlabelled images, unless they are wanted. An import sets them aside."""
    notes, items = collection.notes, list[LabelledImage]()
    for item in collection.items:
        if item.labelled or options.unlabelled:
            items.append(item)
        elif isinstance(options, ImportOptions):
            notes.add(_SET_ASIDE, item.origin)
            # It keeps its split's folder, so that an export puts it back there once it is labelled.
            items.append(replace(item, split=SET_ASIDE, name=item.split / item.name))
        else:
            notes.add(_LEFT_OUT, item.origin)
    if not items:
        wanted = "image" if options.unlabelled else "labelled image"
        raise InputError(joined("\n", [f"There is no {wanted} to write.", *notes.lines()]))
    return replace(collection, items=items)


def _with_joined_skeletons(collection: Collection) -> Collection:
    """Give all the poses of a class one skeleton, whichever dataset or file each came from."""
    used = [
        (box.class_id, details.skeleton)
        for item in collection.items
        if any(each.skeleton for each in item.details)
        for box, details in item.detailed_boxes()
        if details.skeleton
    ]
    # Where each pose lists only the keypoints that it has, the fullest gives their order.
    used.sort(key=lambda pair: -len(pair[1].names))
    skeletons: dict[int, Skeleton] = {}
    places: dict[tuple[int, Skeleton], list[int]] = {}
    for class_id, own in dict.fromkeys([*collection.declared_skeletons, *used]):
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
