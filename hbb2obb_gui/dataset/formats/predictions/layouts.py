"""The ways in which tools lay a prediction's numbers out, and which of them fits the labels."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Indices, Size, match_greedily
from hbb2obb_gui.core.sampling import spread
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.folders import fold
from hbb2obb_gui.dataset.formats.base import Context
from hbb2obb_gui.dataset.formats.columns import CLASS, CONFIDENCE, OTHER, BoxForm, Columns
from hbb2obb_gui.dataset.formats.numbers import number
from hbb2obb_gui.dataset.formats.yolo.format import Yolo
from hbb2obb_gui.dataset.formats.yolo.grammar import RowKind, field_spans, line_fields, read_line, with_fields
from hbb2obb_gui.dataset.formats.yolo.labels import NewFileStyle, YoloLabels
from hbb2obb_gui.dataset.formats.yolo.poses import is_pose, pose_task
from hbb2obb_gui.dataset.formats.yolo.shapes import UNSTATED, RowNumbers, Task, keypoints_by_flags
from hbb2obb_gui.dataset.images import image_size
from hbb2obb_gui.dataset.labels.interface import Units
from hbb2obb_gui.dataset.labels.tracks import track_id

_TRIED_IMAGES, _SAMPLED_IMAGES = 2_000, 30
_SAMPLED_LINES = 10  # Of each file.
Sample = list[tuple[str, Size, Boxes]]  # Images, with their sizes and their labelled boxes.


class Layout(NamedTuple):
    columns: Columns | None = None  # None is the format's usual reading.
    surest: int = 1  # The confidence of a certain detection.
    task: Task = UNSTATED  # What YOLO's usual rows hold after a box, or in its place.
    tracked: bool = False  # They end in a track id.
    has_id_column: bool = False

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

    def parse(self, content: bytes | None, name: str, ids: Mapping[str, int] = {}) -> YoloLabels:
        """`ids` are those of folded class names, which may stand in the column of the class."""
        style = NewFileStyle(Units.PIXELS, task=Task(columns=self.columns) if self.columns else self.task)
        context = Context(name, style=style)
        labels = Yolo().parse(content, context)
        if self.tracked:
            lines = map(_with_id_as_comment, labels.lines)
        elif self.columns and labels.problems and (place := self.columns.place_of(CLASS)):
            lines = map(partial(_with_id, place=place, ids=ids), labels.lines)
        else:
            return labels
        return Yolo().parse("".join(lines).encode(), context)

    def tracks(self, labels: YoloLabels) -> Indices | None:
        """The ids of what `parse` has given: after the usual fields, or in the first unnamed column."""
        lines = [labels.lines[at] for at in labels.box_lines]
        if self.tracked:
            texts = [line.partition("#")[2] for line in lines]
        elif self.columns and self.has_id_column:
            place = self.columns.place_of(OTHER) or len(self.columns.words)
            texts = ["".join(line_fields(line)[place : place + 1]) for line in lines]
        else:
            return None
        return np.array([track_id(number(text)) for text in texts], np.intp)


USUAL = Layout()


def usual_columns(row: Sequence[float]) -> list[Columns]:
    """Those in which tools write rows like this one, the likeliest first."""
    centre, spare = (CLASS, *BoxForm.CENTRE.value), len(row) - 6
    score = [CONFIDENCE] * (spare >= 0)
    words = [(CLASS, *form.value, *score) for form in BoxForm]
    words += [(CLASS, *score, *form.value) for form in BoxForm]
    # A pose's keypoint must not be taken for the confidence, which comes last if at all.
    if spare > 1 and any(is_pose(row[:-1], step) for step in (2, 3)):
        del words[0]
    if spare > 1 and any(is_pose(row, step) for step in (2, 3)):
        words = [each for each in words if each[:5] != centre]
    else:
        words.append((*centre, *[OTHER] * spare, *score))
    words.append(centre)
    words += [(CLASS, OTHER, *BoxForm.CENTRE.value, *[CONFIDENCE] * spare)] * (spare in (0, 1))  # With an id.
    words += [(*form.value, *score, *[OTHER] * spare, CLASS) for form in (BoxForm.CORNERS, BoxForm.CENTRE)]
    return list(map(Columns, dict.fromkeys(words)))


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
    return _sample_of(spread(later, _TRIED_IMAGES), dataset, is_predicted)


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


def _with_id_as_comment(line: str) -> str:
    numbers = read_line(line).numbers
    return f"{line[: field_spans(line)[-1][0]]}#{numbers[-1]:.0f}\n" if _ends_in_an_id(numbers) else line


def _with_id(line: str, place: int, ids: Mapping[str, int]) -> str:
    spans = field_spans(line)[place : place + 1]
    names = {span: fold(line[slice(*span)]) for span in spans}
    return with_fields(line, {span: str(ids[name]) for span, name in names.items() if name in ids})
