"""How a dataset's numbers are read, in any format, and what a store keeps of that."""

import contextlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Message
from hbb2obb_gui.dataset.formats.base import Context
from hbb2obb_gui.dataset.formats.reading_choice import ALL_FILES, Choice, sample_of
from hbb2obb_gui.dataset.formats.readings import ImageReading, Reading, Stated

if TYPE_CHECKING:
    from hbb2obb_gui.dataset.dataset import Dataset


class LabelReadings:
    """They go by the whole dataset, whichever part of it is under review.

    Whatever needs one raises InputError where several fit.
    """

    def __init__(self, dataset: "Dataset") -> None:
        self._dataset, self._earlier, self._looked_at = dataset, dict[str, Reading](), set[str]()
        # For images that were edited: whether their boxes are on another picture than the upright image.
        self.settled: dict[str, bool] = {}

    def recall(self, by_file: Mapping[str, object], settled: Mapping[str, bool]) -> None:
        """What was found at an earlier launch settles what is in doubt now."""
        self._earlier = {file: each for file in by_file if (each := Reading.recalled(by_file[file]))}
        self.settled = dict(settled)
        vars(self).pop("_chosen", None)
        rows, earlier = self._dataset.rows, self._earlier.get(ALL_FILES)
        if earlier and not self._dataset.format.names_classes and (earlier != rows.reading or rows.doubt):
            self._dataset.fit_rows(earlier)

    @property
    def stored(self) -> dict[str, Any]:
        """By file. What the user has stated is no finding, and stated units hold for one launch."""
        style, found = self._dataset.style, self._chosen[0]
        if style.columns:
            found = {file: each._replace(form=None) for file, each in found.items()}
        return {file: each.stored for file, each in (self._earlier if style.forced else found).items()}

    @property
    def notices(self) -> list[Message]:
        return self._chosen[1]

    def of(self, image: str | None) -> Reading:
        if image is None:  # The caller wants classes, which no doubt about the boxes should keep from it.
            with contextlib.suppress(InputError):
                return self._chosen[0][ALL_FILES]
            return Reading()
        by_file, dataset = self._chosen[0], self._dataset
        file = dataset.relative(dataset.label_path(image)) if len(by_file) > 1 else ALL_FILES
        reading = by_file.get(file, by_file[ALL_FILES])
        return reading._replace(settled=self.settled[image]) if image in self.settled else reading

    def settle(self, image: str) -> bool:
        """Before an edit, note which picture the image's boxes are on, unless the dataset's reading says so.

        Gives whether there is something new to store.
        """
        if image in self._looked_at or not self._dataset.format.names_classes:
            return False
        self._looked_at.add(image)
        stated, reading, style = self._stated(image), self.of(image), self._dataset.style
        if not (stated and (other := stated.other_picture)):
            return False
        follows = ImageReading.of(stated, reading, style.units if style.forced else None).pixels.moves
        if follows == self.settled.get(image, reading.follows.get(other.mismatch)):
            return False
        self.settled[image] = follows
        return True

    def in_doubt(self, images: Iterable[str]) -> list[str]:
        """Those whose boxes may have been drawn on another picture than the upright image."""
        if not self._dataset.format.names_classes:
            return []
        return [image for image in images if (stated := self._stated(image)) and stated.other_picture]

    @cached_property
    def _chosen(self) -> tuple[dict[str, Reading], list[Message]]:
        dataset, style = self._dataset, self._dataset.style
        if not dataset.format.names_classes:
            dataset.rows.check()
            return {ALL_FILES: dataset.rows.reading}, []
        only = dataset.files.shared[0] if len(dataset.files.shared) == 1 else dataset.label_folder
        name = dataset.root.name if only == dataset.root else dataset.relative(only)
        choice = Choice(style.units if style.forced else None, style.columns, self._earlier)
        return choice.readings(sample_of(dataset.files.labelled_images(), self._stated), name)

    def _stated(self, image: str) -> Stated | None:
        dataset, style = self._dataset, self._dataset.style
        with contextlib.suppress(InputError):  # It is reported with its image.
            file, content = dataset.label_content(image)
            picture = dataset.image_facts(image, file)
            return dataset.format.stated(content, Context(file, style.codec, picture=picture, style=style))
        return None
