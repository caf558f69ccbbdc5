"""What a dataset's label files say of its track ids, between them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from posixpath import dirname, join
from typing import TYPE_CHECKING

from hbb2obb_gui.core.boxes import NO_TRACK, Boxes
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import SILENT, Progress
from hbb2obb_gui.dataset.discovery.image_tree import ImageTree, parts_of
from hbb2obb_gui.dataset.formats.base import Context
from hbb2obb_gui.dataset.labels.tracks import ASSUMED, Numbering, follow_objects

if TYPE_CHECKING:
    from hbb2obb_gui.dataset.dataset import Dataset

_TRIED_IMAGES, _SAMPLED_IMAGES = 2_000, 20
_RESERVED = 1_000  # Ids for each annotator.


class TrackIds:
    """A new id is one that no image in the same folder has, since each clip may count from 1."""

    def __init__(self, dataset: "Dataset", tree: ImageTree) -> None:
        """`tree` is the whole dataset."""
        self._dataset, self._tree = dataset, tree
        self._in_files: dict[str, int] = {}  # The highest, by folder.
        self.taken: dict[str, int] = {}  # The same, of those that the files may not show.

    def numbering(self, image: str | None) -> Numbering:
        return Numbering(self._follow_objects, partial(self._unused, image or ""))

    def note(self, image: str, track: int) -> None:
        """An unsaved box has this id."""
        self.taken[dirname(image)] = max(track, self.taken.get(dirname(image), NO_TRACK))

    def reserve(self, images: Iterable[str]) -> dict[str, int]:
        """Sets ids aside for a copy of these images, whose new objects will come back. Gives its `taken`."""
        firsts = {dirname(image): image for image in images} if self._first_frames else {}
        taken = {folder: self._unused(image, 1) - 1 for folder, image in firsts.items()}
        self.taken |= {folder: highest + _RESERVED for folder, highest in taken.items()}
        return taken

    def read_ahead(self, progress: Progress) -> None:
        """So that the first new box needn't wait for its folder's files."""
        for parts in self._tree.image_folders() if self._first_frames else ():
            self._highest_saved(join(*parts, self._tree.listing(parts).images[0]), progress)

    def _unused(self, image: str, least: int) -> int:
        saved = self._highest_saved(image) if image else NO_TRACK
        track = max(least, self.taken.get(dirname(image), NO_TRACK) + 1, saved + 1)
        self.note(image, track)
        return track

    def _highest_saved(self, image: str, progress: Progress = SILENT) -> int:
        files, folder = self._dataset.files, dirname(image)
        progress.check()
        if shared := files.parsed().get(files.path_of(image)):
            return shared.highest_track
        if folder not in self._in_files:
            beside = (join(folder, name) for name in self._tree.listing(parts_of(folder)).images)
            highest = (int(each.track_ids.max()) for each in self._boxes(beside, progress))
            self._in_files[folder] = max(highest, default=0)
        return self._in_files[folder]

    def _follow_objects(self) -> bool:
        return self._verdict

    @cached_property
    def _verdict(self) -> bool:
        return follow_objects(self._first_frames)

    @cached_property
    def _first_frames(self) -> list[Boxes]:
        """Empty if none has a number that could be an id."""
        first = list(islice(self._boxes(islice(self._tree.images(), _TRIED_IMAGES)), _SAMPLED_IMAGES))
        return first if any(each.tracks is not None for each in first) else []

    def _boxes(self, images: Iterable[str], progress: Progress = SILENT) -> Iterator[Boxes]:
        """Of the images that have any, in their files' own units."""
        dataset = self._dataset
        context = Context("", dataset.style.codec, style=dataset.style, numbering=ASSUMED)
        for image in images:
            progress.check()
            with suppress(InputError):  # It is reported with its image.
                content = dataset.label_content(image)[1]
                if content and (boxes := dataset.format.parse(content, context).boxes((1, 1))):
                    yield boxes
