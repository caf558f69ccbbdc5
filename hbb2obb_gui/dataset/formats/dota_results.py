"""A file for each class, with rows of an image, a confidence and a box: DOTA's and VOC's submissions."""

import math
import re
from pathlib import Path, PurePosixPath

from hbb2obb_gui.core.boxes import Outline
from hbb2obb_gui.dataset.formats.annotation import Annotation, annotation_of
from hbb2obb_gui.dataset.formats.base import Contents, Format, ImageEntry, Input
from hbb2obb_gui.dataset.formats.columns import CLASS, CONFIDENCE, OTHER, BoxForm, Columns
from hbb2obb_gui.dataset.formats.numbers import number
from hbb2obb_gui.dataset.formats.yolo.grammar import is_punctuated, line_fields
from hbb2obb_gui.dataset.text import MEGABYTE, decode, excerpt

# What comes before the class in Task1_plane.txt and comp4_det_test_car.txt.
_PREFIX = re.compile(
    r"^(task[12]|(comp\d\w*?(_[0-9a-f-]{36})?_)?det_(test|train|val)[a-z\d-]*)_", re.IGNORECASE
)


class DotaResults(Format):
    key = "dota_results"
    title = "DOTA's or VOC's results"
    suffixes = (".txt",)
    many_images = True
    max_bytes = 256 * MEGABYTE
    can_import = False

    def recognises(self, path: Path, *, or_empty: bool = False) -> bool:
        """By its name, since rows that start with a number look like YOLO's."""
        return bool(_PREFIX.match(path.name))

    def read(self, content: bytes, given: Input) -> Contents:
        name, by_image = _PREFIX.sub("", PurePosixPath(given.file).stem), dict[str, list[Annotation]]()
        for count, line in enumerate(decode(content, given.file, given.codec)[0].splitlines(), 1):
            fields = line_fields(line) if is_punctuated(line) else line.partition("#")[0].split()
            values = [number(field.replace(",", ".")) for field in fields[1:][-9:]]
            values = values if len(values) == 9 and not math.isnan(sum(values)) else values[-5:]
            if len(values) >= 5 and not math.isnan(sum(values)):
                found = _annotation(name, values, given.columns)
                image = " ".join(fields[: -len(values)])
                by_image.setdefault(image, []).append(found._replace(place=f"{given.file}, line {count}"))
            elif fields:
                fault = "Lines that aren't an image, a confidence and two or four corners, left out"
                given.notes.add(fault, f"{given.file}, line {count}: {excerpt(line)}")
        entries = [ImageEntry(image, annotations=found) for image, found in by_image.items()]
        return Contents(entries, {name: name})


def _annotation(name: str, values: list[float], columns: Columns | None) -> Annotation:
    """Stated columns place the confidence, and order the numbers of an upright box."""
    words = [word for word in columns.words if word not in (CLASS, OTHER)] if columns else []
    at = words.index(CONFIDENCE) if len(words) == len(values) else 0
    score, box = values[at], values[:at] + values[at + 1 :]
    if len(box) == 8:
        return annotation_of(name, Outline.of(box, oriented=True), {"score": score})
    return annotation_of(name, (columns or BoxForm.CORNERS).frame(box), {"score": score})


def without_repetitions(files: list[str]) -> list[str]:
    """Task 2's upright boxes are made from those of task 1."""
    has_oriented = any("/task1_" in f"/{name}".lower() for name in files)
    return [name for name in files if not (has_oriented and "/task2_" in f"/{name}".lower())]
