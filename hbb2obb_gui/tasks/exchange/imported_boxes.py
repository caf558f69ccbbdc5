"""An import's boxes in the pixels of their upright images, read as a review would read them."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.formats.annotation import Details
from hbb2obb_gui.dataset.formats.base import Format
from hbb2obb_gui.dataset.formats.collection import NO_AREA, Notes
from hbb2obb_gui.dataset.formats.placement import Placement
from hbb2obb_gui.dataset.formats.reading_choice import ALL_FILES, Choice, sample_of
from hbb2obb_gui.dataset.formats.readings import ImageReading, Mismatch, Stated
from hbb2obb_gui.dataset.image_header import Header, image_header
from hbb2obb_gui.tasks.exchange.annotation_files import StatedImage
from hbb2obb_gui.tasks.options import ImportOptions


class ImportedBoxes:
    def __init__(
        self, images: Sequence[StatedImage], format: Format, options: ImportOptions, notes: Notes
    ) -> None:
        """Raises InputError where several readings fit."""
        self._units, self._notes = options.units, notes
        files = {image.file for image in images}
        top = os.path.commonpath([file.parent for file in files]) if files else ""
        self._names = {file: file.relative_to(top).as_posix() for file in files if format.many_images}
        by_file = defaultdict[str, list[StatedImage]](list)
        for image in sorted(images, key=lambda each: str(each.found or each.origin)):
            if len(image.boxes) and not image.entry.in_percent:
                by_file[self._names.get(image.file, ALL_FILES)].append(image)
        name = files.pop().name if len(files) == 1 else Path(top).name
        choice = Choice(options.units, options.columns, command="import")
        self._readings, notices = choice.readings(sample_of(by_file, _sampled), name)
        for notice in notices:
            notes.say(notice)

    def of(self, image: StatedImage, classes: list[int], header: Header) -> tuple[Boxes, list[Details]]:
        """Without those that have no area in this reading."""
        boxes, details = image.boxes.with_classes(classes), image.details
        if not len(boxes):
            return boxes, details
        if image.entry.in_percent:
            reading = ImageReading(Placement((100, 100), header.size))
        else:
            stated = _stated(image, header)
            chosen = self._readings.get(self._names.get(image.file, ALL_FILES), self._readings[ALL_FILES])
            reading = ImageReading.of(stated, chosen, self._units)
            self._note(image, header, reading, is_usual=chosen.normalised)
            boxes = replace(boxes, bounds=stated.bounds(chosen.form))
        if len(kept := np.flatnonzero(boxes.sides.min(axis=1) > 0)) < len(boxes):
            negative = int((boxes.sides.min(axis=1) < 0).sum())
            self._notes.add("Boxes of negative size, left out", image.origin, negative)
            self._notes.add(NO_AREA, image.origin, len(boxes) - len(kept) - negative)
            boxes, details = boxes[kept], [details[at] for at in kept]
        if reading.moves:
            return Boxes.of(list(map(reading.box, boxes))), list(map(reading.details, details))
        return boxes, details

    def _note(self, image: StatedImage, header: Header, reading: ImageReading, *, is_usual: bool) -> None:
        size, (width, height), add = image.entry.size, header.size, self._notes.add
        is_odd = bool(reading.shares) and not is_usual
        add("Images whose boxes would be specks in pixels, read as normalised", image.origin, is_odd)
        if reading.pixels.orientation != 1:
            add("Images labelled without their EXIF orientation, whose boxes were turned", image.origin)
        elif size and size != header.size:
            sizes = f"{image.origin} is {width}×{height}, not {size[0]}×{size[1]}"
            if reading.pixels.moves:
                add("Images resized since they were labelled, whose boxes were scaled", sizes)
            elif reading.mismatch is Mismatch.SCALED:
                add("Images of another size than stated, whose boxes keep their pixels; check them", sizes)
            else:
                add("Images of another shape than stated, whose boxes keep their pixels; check them", sizes)
        elif reading.mismatch is Mismatch.UNTOLD:
            add("Images with an EXIF orientation, whose boxes were taken as drawn upright", image.origin)


def _stated(image: StatedImage, header: Header) -> Stated:
    return Stated(image.boxes, image.entry.size, header, image.forms, image.is_prescribed)


def _sampled(image: StatedImage) -> Stated | None:
    if not image.found:
        return _stated(image, Header("", image.entry.size)) if image.entry.size else None
    with contextlib.suppress(InputError):  # It is noted when its turn comes.
        return _stated(image, image_header(image.found))
    return None
