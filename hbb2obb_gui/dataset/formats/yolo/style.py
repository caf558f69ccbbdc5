"""How a dataset's rows are read and written: as it states, unless only another reading fits."""

import contextlib
from collections.abc import Callable, Collection, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.core.boxes import Form
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.core.messages import Message
from hbb2obb_gui.dataset.formats.columns import CLASS, Columns
from hbb2obb_gui.dataset.formats.readings import Reading
from hbb2obb_gui.dataset.formats.yolo.fitting import AS_STATED, Fitting, SampledFile
from hbb2obb_gui.dataset.formats.yolo.grammar import read_line
from hbb2obb_gui.dataset.formats.yolo.labels import NewFileStyle
from hbb2obb_gui.dataset.formats.yolo.sample import LabelSample, WantedStyle
from hbb2obb_gui.dataset.formats.yolo.shapes import Task, is_rectangle
from hbb2obb_gui.dataset.image_header import image_header
from hbb2obb_gui.dataset.labels.interface import Units


class FittedRows(NamedTuple):
    style: NewFileStyle
    notices: Sequence[str] = ()
    reading: Reading = AS_STATED
    doubt: Message | None = None  # Several readings fit, so no file may be read.

    def check(self) -> None:
        if self.doubt:
            raise InputError(self.doubt)


class RowSample(NamedTuple):
    paths: Sequence[Path]
    stated: Task  # By the YAML file.
    wanted: WantedStyle
    fallback: Units  # For a dataset with no rows yet.
    folder: str  # What messages call the labels.

    def fitted(
        self,
        image_of: Callable[[Path], Path | None],
        class_ids: Collection[int],
        earlier: Reading | None = None,
    ) -> FittedRows:
        """`class_ids` are those that have names. `earlier` is what the last launch found."""
        wanted, task = self.wanted, self.stated
        sample = LabelSample.of(self.paths, task)
        if wanted.columns and not _are_oriented(sample):
            words = wanted.columns.words  # Four name only the box, which a class may come before.
            has_class_first = len(words) == 4 and (sample.holds_annotations or not _has_rows(sample))
            task = Task(columns=Columns((CLASS, *words)) if has_class_first else wanted.columns)
            sample = LabelSample.of(self.paths, task)
        files = [
            SampledFile(labels, cache(partial(_size, image_of, path)))
            for path, labels in sample.files.items()
        ]
        try:
            reading, notice = Fitting(files, task, wanted.units, class_ids, self.folder, earlier).reading()
        except InputError as error:
            return FittedRows(sample.style(wanted, self.fallback), doubt=error.message)
        if reading.keypoints:
            task = Task(Form.POSE, reading.keypoints)
        elif isinstance(reading.form, Columns):
            task = Task(columns=reading.form)
        in_percent = Units.PERCENT in (reading.units, wanted.units)
        if in_percent or reading != AS_STATED:
            sample = LabelSample.of(self.paths, task, in_percent)
        notices = [*filter(None, [notice]), *sample.notices(self.folder)]
        return FittedRows(sample.style(wanted, self.fallback), notices, reading)


def _are_oriented(sample: LabelSample) -> bool:
    """Stated columns are for upright boxes, and not for the oriented ones that are made from them."""
    rows = [read_line(labels.lines[0]).numbers for labels in sample.files.values() if labels.lines]
    return 2 * sum(len(row) in (9, 10) and is_rectangle(row) for row in rows) > len(rows)


def _has_rows(sample: LabelSample) -> bool:
    return any(labels.lines for labels in sample.files.values())


def _size(image_of: Callable[[Path], Path | None], label_file: Path) -> Size | None:
    with contextlib.suppress(InputError):  # It is reported when it is opened.
        return image_header(image).size if (image := image_of(label_file)) else None
    return None
