"""What a dataset's label files say of its track ids, between them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from hbb2obb_gui.core.boxes import NO_TRACK, Boxes
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.formats.base import Context
from hbb2obb_gui.dataset.labels.tracks import ASSUMED, Numbering, follow_objects

if TYPE_CHECKING:
    from hbb2obb_gui.dataset.dataset import Dataset

_TRIED_IMAGES, _SAMPLED_IMAGES = 2_000, 20


class TrackIds:
    """A new id is one that no image in the same folder has, since each clip may count from 1."""

    def __init__(self, dataset: "Dataset", images: Callable[[], Iterable[str]]) -> None:
        """`images` are those of the whole dataset, in order."""
        self._dataset, self._images = dataset, images
        self._in_files: dict[Path, int] = {}  # The highest, by folder of label files.
        self._in_use: dict[str, int] = {}  # The highest that may not be saved yet, by folder of images.

    def numbering(self, image: str | None) -> Numbering:
        return Numbering(self._follow_objects, partial(self._unused, image or ""))

    def note(self, image: str, track: int) -> None:
        """An unsaved box has this id."""
        folder = image.rpartition("/")[0]
        self._in_use[folder] = max(track, self._in_use.get(folder, NO_TRACK))

    def _unused(self, image: str, least: int) -> int:
        highest = self._in_use.get(image.rpartition("/")[0], NO_TRACK)
        track = max(least, highest + 1, self._highest_saved(image) + 1 if image else 0)
        self.note(image, track)
        return track

    def _highest_saved(self, image: str) -> int:
        files = self._dataset.files
        path = files.path_of(image)
        if shared := files.parsed().get(path):
            return shared.highest_track
        if path.parent not in self._in_files:
            folder = image.rpartition("/")[0]
            beside = (each for each in self._images() if each.rpartition("/")[0] == folder)
            self._in_files[path.parent] = max(
                (int(b.track_ids.max()) for b in self._boxes(beside)), default=0
            )
        return self._in_files[path.parent]

    def _follow_objects(self) -> bool:
        return self._verdict

    @cached_property
    def _verdict(self) -> bool:
        return follow_objects(
            list(islice(self._boxes(islice(self._images(), _TRIED_IMAGES)), _SAMPLED_IMAGES))
        )

    def _boxes(self, images: Iterable[str]) -> Iterator[Boxes]:
        """Of the images that have any, in their files' own units."""
        dataset = self._dataset
        context = Context("", dataset.style.codec, style=dataset.style, numbering=ASSUMED)
        for image in images:
            with suppress(InputError):  # It is reported with its image.
                content = dataset.label_content(image)[1]
                if content and (boxes := dataset.format.parse(content, context).boxes((1, 1))):
                    yield boxes
