"""The ways in which tools lay a prediction's numbers out, and which of them fits the labels."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import Box, Boxes
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Size, match_greedily
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.formats.columns import CLASS, CONFIDENCE, OTHER, BoxForm, Columns
from hbb2obb_gui.dataset.formats.numbers import LARGEST
from hbb2obb_gui.dataset.formats.yolo.grammar import RowKind, field_spans, read_line
from hbb2obb_gui.dataset.formats.yolo.labels import NewFileStyle, YoloLabels, parse_labels
from hbb2obb_gui.dataset.formats.yolo.poses import is_pose, pose_task
from hbb2obb_gui.dataset.formats.yolo.shapes import UNSTATED, RowNumbers, Task, keypoints_by_flags
from hbb2obb_gui.dataset.images import image_size
from hbb2obb_gui.dataset.labels.interface import Units

_TRIED_IMAGES, _SAMPLED_IMAGES = 2_000, 30
_SAMPLED_LINES = 10  # Of each file.
Sample = list[tuple[str, Size, Boxes]]  # Images, with their sizes and their labelled boxes.


class Layout(NamedTuple):
    columns: Columns | None = None  # None is the format's usual reading.
    surest: int = 1  # The confidence of a certain detection.
    task: Task = UNSTATED  # What YOLO's usual rows hold after a box, or in its place.
    tracked: bool = False  # They end in a track id.

    @classmethod
    def seen_in(
        cls, files: Sequence[YoloLabels], stated: Task, labelled: Task, *, of_a_tracker: bool
    ) -> "Layout":
        """`stated` is what the predictions' own data.yaml says, and `labelled` what the dataset holds."""
        lines = (read_line(line) for file in files for line in file.lines[:_SAMPLED_LINES])
        rows = [line.numbers for line in lines if line.kind is RowKind.POINTS]
        ids = [row[-1] for row in rows if _ends_in_an_id(row)]
        tracked = 2 * len(ids) > len(rows) and (of_a_tracker or max(ids) > 1)
        rows = [row[:-1] if tracked and _ends_in_an_id(row) else row for row in rows]
        return cls(task=pose_task(rows, stated, labelled.keypoints), tracked=tracked)

    def parse(self, content: bytes | None, name: str) -> YoloLabels:
        style = NewFileStyle(Units.PIXELS, task=self.task)
        labels = parse_labels(content, name, style)
        if self.tracked:
            return parse_labels("".join(map(_without_id, labels.lines)).encode(), name, style)
        return labels

    def box(self, row: Sequence[float]) -> Box | None:
        """None where the row can't have these columns. A field that is no number is NaN."""
        assert self.columns
        fields = dict(zip(self.columns.words, row, strict=False))
        class_id = fields.get(CLASS, np.nan if CLASS in self.columns.words else 0)
        score = fields.get(CONFIDENCE, self.surest) / self.surest
        form = self.columns.form
        bounds = np.array(form.frame([fields.get(word, np.nan) for word in form.value])[:4])
        is_box = (np.abs(bounds) < LARGEST).all() and min(bounds[2:]) >= 0
        if is_box and 0 <= class_id < LARGEST and class_id % 1 == 0 and 0 <= score <= 1:
            return Box(int(class_id), bounds, score)
        return None


USUAL = Layout()


def usual_columns(row: Sequence[float]) -> list[Columns]:
    """Those in which tools write rows like this one, the likeliest first."""
    words: list[tuple[str, ...]] = [(CLASS, *form.value, CONFIDENCE) for form in BoxForm]
    words += [(CLASS, CONFIDENCE, *form.value) for form in BoxForm]
    centre, spare = (CLASS, *BoxForm.CENTRE.value), len(row) - 6
    # A pose's keypoint must not be taken for the confidence, which comes last if at all.
    if spare > 1 and any(is_pose(row[:-1], step) for step in (2, 3)):
        del words[0]
    if spare > 1 and any(is_pose(row, step) for step in (2, 3)):
        words = [each for each in words if each[:5] != centre]
    elif spare > 0:
        words.append((*centre, *[OTHER] * spare, CONFIDENCE))
    between = [CONFIDENCE, *[OTHER] * spare] if spare >= 0 else []
    words += [centre, *((*form.value, *between, CLASS) for form in (BoxForm.CORNERS, BoxForm.CENTRE))]
    return list(map(Columns, words))


def surest_of(scores: Iterable[float]) -> int:
    """100 where they are percentages."""
    stated = [each for each in scores if np.isfinite(each)]
    return 100 if stated and min(stated) >= 0 and np.quantile(stated, 0.8) > 1 and max(stated) <= 100 else 1


class Closeness(NamedTuple):
    overlap: float  # The sum of the matches' IoU.
    classes: list[tuple[int, int]]  # Each match's labelled and predicted class.
    boxes: int  # How many are labelled.


def labelled_sample(dataset: Dataset, is_predicted: Callable[[str], object]) -> Sample:
    """Images with labels and predictions. Those may be for a split that comes after a large one."""
    images = dataset.iter_images()
    if sample := _sample_of(list(islice(images, _TRIED_IMAGES)), dataset, is_predicted):
        return sample
    later = list(images)
    return _sample_of(later[:: len(later) // _TRIED_IMAGES + 1], dataset, is_predicted)


def _sample_of(images: list[str], dataset: Dataset, is_predicted: Callable[[str], object]) -> Sample:
    """They are spread out, as the first are often of one class."""
    sample, step = [], len(images) // _SAMPLED_IMAGES + 1
    for image in filter(is_predicted, (each for start in range(step) for each in images[start::step])):
        with contextlib.suppress(InputError):
            size = image_size(dataset.image_path(image))
            if 0 < len(boxes := dataset.read_labels(image).boxes(size)) < 1_000:
                sample.append((image, size, boxes))
        if len(sample) == _SAMPLED_IMAGES:
            break
    return sample


def closeness(sample: Sample, read: Callable[[str, Size], tuple[Boxes | None, object]]) -> Closeness:
    overlap, classes = 0.0, list[tuple[int, int]]()
    for image, size, boxes in sample:
        if found := read(image, size)[0]:
            ours, theirs, ious = match_greedily(boxes.corners, found[:1_000].corners, 0.5)
            overlap += float(ious.sum())
            classes += zip(boxes.classes[ours].tolist(), found.classes[theirs].tolist(), strict=True)
    return Closeness(overlap, classes, sum(len(boxes) for _, _, boxes in sample))


def _ends_in_an_id(row: RowNumbers) -> bool:
    """A whole number after a confidence or a normalised coordinate, which is no keypoint's flag."""
    is_id = len(row) > 6 and 0 < row[-2] <= 1 <= row[-1] and row[-1].is_integer()
    return is_id and not keypoints_by_flags(row)


def _without_id(line: str) -> str:
    return line[: field_spans(line)[-1][0]] + "\n" if _ends_in_an_id(read_line(line).numbers) else line
