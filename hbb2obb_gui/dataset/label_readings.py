"""The readings of a dataset whose files name their classes, chosen when the first is needed."""

import contextlib
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Message
from hbb2obb_gui.dataset.formats.base import Context
from hbb2obb_gui.dataset.formats.columns import BoxForm
from hbb2obb_gui.dataset.formats.readings import ALL_FILES, Choice, Mismatch, Reading, Stated, sample_of

if TYPE_CHECKING:
    from hbb2obb_gui.dataset.dataset import Dataset

_Stored = tuple[str, bool, dict[str, bool]]


class LabelReadings:
    """They go by the whole dataset, whichever part of it is under review."""

    def __init__(self, dataset: "Dataset") -> None:
        self._dataset, self._earlier = dataset, dict[str, Reading]()

    def recall(self, stored: Mapping[str, _Stored]) -> None:
        """An edit may remove the very box that told two readings apart, so the store keeps what was found."""
        self._earlier = {
            file: Reading(
                BoxForm.__members__.get(form),
                normalised,
                {each: follows[each] for each in Mismatch if each in follows},
            )
            for file, (form, normalised, follows) in stored.items()
        }
        vars(self).pop("_chosen", None)

    @property
    def stored(self) -> dict[str, _Stored]:
        return {
            file: (
                each.form.name if each.form else "",
                each.normalised,
                {str(k): v for k, v in each.follows.items()},
            )
            for file, each in self.by_file.items()
        }

    @property
    def by_file(self) -> dict[str, Reading]:
        """Raises InputError where several readings fit."""
        return self._chosen[0]

    @property
    def notices(self) -> list[Message]:
        return self._chosen[1]

    def of(self, image: str | None) -> Reading:
        by_file, dataset = self.by_file, self._dataset
        file = dataset.relative(dataset.label_path(image)) if image and len(by_file) > 1 else ALL_FILES
        return by_file.get(file, by_file[ALL_FILES])

    @cached_property
    def _chosen(self) -> tuple[dict[str, Reading], list[Message]]:
        dataset, style = self._dataset, self._dataset.style
        if not dataset.format.names_classes:
            return {ALL_FILES: Reading()}, []
        sample = sample_of(dataset.files.labelled_images(), self._stated)
        only = dataset.files.shared[0] if len(dataset.files.shared) == 1 else dataset.label_folder
        name = dataset.root.name if only == dataset.root else dataset.relative(only)
        return Choice(style.units if style.forced else None, style.columns, self._earlier).readings(
            sample, name
        )

    def _stated(self, image: str) -> Stated | None:
        dataset, style = self._dataset, self._dataset.style
        with contextlib.suppress(InputError):  # It is reported with its image.
            file, content = dataset.label_content(image)
            picture = dataset.image_facts(image, file)
            return dataset.format.stated(content, Context(file, style.codec, picture=picture, style=style))
        return None
