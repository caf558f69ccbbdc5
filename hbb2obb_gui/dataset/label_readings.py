"""The readings of a dataset whose files name their classes, chosen when the first is needed."""

import contextlib
from functools import cached_property
from typing import TYPE_CHECKING

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Message
from hbb2obb_gui.dataset.formats.base import Context
from hbb2obb_gui.dataset.formats.columns import BoxForm
from hbb2obb_gui.dataset.formats.reading_choice import ALL_FILES, Choice, sample_of
from hbb2obb_gui.dataset.formats.readings import Mismatch, Reading, Stated

if TYPE_CHECKING:
    from hbb2obb_gui.dataset.dataset import Dataset

# The fields of each `Reading` by file, and what `settle` has found by image.
StoredReadings = tuple[dict[str, tuple[str, bool, dict[str, bool]]], dict[str, bool]]


class LabelReadings:
    """They go by the whole dataset, whichever part of it is under review."""

    def __init__(self, dataset: "Dataset") -> None:
        self._dataset, self._earlier, self._settled = dataset, dict[str, Reading](), dict[str, bool]()
        self._looked_at = set[str]()

    def recall(self, stored: StoredReadings) -> None:
        """What was found at an earlier launch settles what is in doubt now."""
        by_file, self._settled = stored
        for file, (form, normalised, follows) in by_file.items():
            known = {each: follows[each] for each in Mismatch if each in follows}
            self._earlier[file] = Reading(BoxForm.__members__.get(form), normalised, known)
        vars(self).pop("_chosen", None)

    @property
    def stored(self) -> StoredReadings:
        """Raises InputError where several readings fit, as all that needs one does."""
        by_file = {
            file: (
                form.name if isinstance(form, BoxForm) else "",
                normalised,
                dict[str, bool](follows.items()),
            )
            for file, (form, normalised, follows) in self._chosen[0].items()
        }
        return by_file, dict(self._settled)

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
        if image in self._settled:
            return reading._replace(follows=dict.fromkeys(Mismatch, self._settled[image]))
        return reading

    def settle(self, image: str) -> bool:
        """Before an edit: note it if only the image's own boxes tell which picture they were drawn on."""
        if image in self._looked_at or not self._dataset.format.names_classes:
            return False
        self._looked_at.add(image)
        stated, reading = self._stated(image), self.of(image)
        if not (stated and (other := stated.other_picture)) or other.mismatch in reading.follows:
            return False
        follows = stated.fits_only(other, reading.form)
        if follows is None or follows == other.mismatch.is_usually_followed:
            return False
        self._settled[image] = follows
        return True

    @cached_property
    def _chosen(self) -> tuple[dict[str, Reading], list[Message]]:
        dataset, style = self._dataset, self._dataset.style
        if not dataset.format.names_classes:
            return {ALL_FILES: Reading()}, []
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
