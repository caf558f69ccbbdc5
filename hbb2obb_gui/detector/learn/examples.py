"""Which of a dataset's images can teach a model, and what their labels say."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Size, clip, to_centres
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.images import image_size

_LISTED_FAULTS = 5


@dataclass(frozen=True)
class Example:
    image: str
    size: Size
    boxes: Boxes | None  # None where it has no usable labels: it is detected on, but not learnt from.


def read_examples(dataset: Dataset, progress: Progress) -> list[Example]:
    """Every image that can be read. One without a label file is unlabelled; an empty file is background."""
    examples, unreadable, faulty = [], [], []
    for image in filterfalse(dataset.left_out.__contains__, dataset.iter_images()):
        progress("Reading the labels")
        try:
            size = image_size(dataset.image_path(image))
        except InputError as error:
            unreadable.append(error.message)
            continue
        try:
            boxes = _boxes(dataset, image, size)
        except InputError as error:
            faulty.append(error.message)
            boxes = None
        examples.append(Example(image, size, boxes))
    warn_of(unreadable, "left out", progress.notice)
    warn_of(faulty, "not learnt from, as the labels are in doubt", progress.notice)
    return examples


def warn_of(faults: Sequence[str], consequence: str, warn: Callable[[str], None]) -> None:
    for fault in faults[:_LISTED_FAULTS]:
        warn(fault)
    if faults:
        warn(f"{counted(len(faults), 'image is', 'images are')} {consequence}.")


def _boxes(dataset: Dataset, image: str, size: Size) -> Boxes | None:
    if dataset.label_content(image)[1] is None:
        return None
    if others := dataset.clash(image):
        raise InputError(f"{image} shares its label file with {others[0]}. Rename one of them.")
    labels = dataset.read_labels(image)
    if labels.problems:  # The object on a line that is no box would be taught as background.
        raise InputError(labels.problems[0])
    boxes = labels.boxes(size)
    boxes = replace(boxes, bounds=to_centres(clip(boxes.corners, size)))
    usable = boxes[boxes.sides.min(axis=1) > 0]
    if len(boxes) and not len(usable):
        name = dataset.relative(dataset.label_path(image))
        raise InputError(f"{name}: every box is empty, or outside the image. Check the file's units.")
    return usable
