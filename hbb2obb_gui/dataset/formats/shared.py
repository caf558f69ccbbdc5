"""Formats whose files hold many images.

Such a file gives each image a *part*: bytes that the rest of the program treats as that image's own label
file. They are journalled, compared and merged like one, and a save puts them back into the shared file.
"""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Self

from hbb2obb_gui.core.progress import tracked
from hbb2obb_gui.dataset.formats.base import Contents, Context, ImageEntry, ImageFacts, Input
from hbb2obb_gui.dataset.formats.named import NamedFormat, NamedLabels
from hbb2obb_gui.dataset.formats.skeletons import Skeleton
from hbb2obb_gui.dataset.text import MEGABYTE

MAX_SHARED_BYTES = 2048 * MEGABYTE


class Part(NamedTuple):
    """What an image's labels are to become."""

    image_id: str | None  # None for an image that the file doesn't list yet.
    content: bytes | None  # None makes it unlabelled.
    picture: ImageFacts | None = None


class SharedFile(ABC):
    """Immutable. A format writes the three abstract methods; it may replace the others with quicker ones."""

    images: dict[str, ImageEntry]  # By an id that is the file's own affair.
    listed_names: Mapping[int, str] = {}  # For a file of class ids: those of its own names file.
    usual_names: Mapping[int, str] = {}  # Those, or else the ones that its format prescribes.

    def __init__(self, format: "SharedFormat", context: Context) -> None:
        self.format, self.context = format, context

    @abstractmethod
    def part(self, image_id: str) -> bytes | None:
        """For one of `images`. None if it is unlabelled."""

    @abstractmethod
    def with_parts(self, parts: Sequence[Part], others: Sequence[Self] = ()) -> tuple[Self, list[str]]:
        """The changed file, and each part's image id in it. `others` are the dataset's files."""

    @abstractmethod
    def to_bytes(self) -> bytes: ...

    @property
    def notices(self) -> list[str]:
        """What had to be assumed in order to read it."""
        return []

    def labels(self, image_id: str) -> NamedLabels:
        return self.format.parse(self.part(image_id), self.context)

    def annotated_images(self) -> Iterable[str]:
        """The ids of at least those that have objects."""
        return self.images

    @cached_property
    def highest_track(self) -> int:
        """Of the numbers that may be track ids, as it was read."""
        objects = (each for image_id in self.annotated_images() for each in self.labels(image_id).annotations)
        return max((each.box.track for each in objects if each and each.box), default=0)

    def is_needed(self, image_id: str) -> bool:
        """Whether an import reads this entry even without its image or its size, as for a class's name."""
        return True

    def names_in_use(self) -> list[str | None]:
        """Each object's class name."""
        return [name for image_id in self.images for name in self.labels(image_id).names]

    def class_names(self) -> list[str]:
        """In the file's own order, with any that it lists but doesn't use."""
        return sorted(set(filter(None, self.names_in_use())))

    def renamed(self, names: Mapping[int, str | None], context: Context) -> Self:
        """As `Labels.renamed`. `context` has the classes."""
        labelled = {image_id: part for image_id in self.images if (part := self.part(image_id)) is not None}
        parts = [
            Part(image_id, self.format.parse(part, context).renamed(names).to_bytes())
            for image_id, part in labelled.items()
        ]
        return self.with_parts(parts)[0]

    def only(self, image_ids: Container[str | None]) -> bytes:
        """The file without its other images."""
        others = [Part(image_id, None) for image_id in self.images if image_id not in image_ids]
        return self.with_parts(others)[0].to_bytes()

    def follow_renames(self, earlier: Self) -> None:
        """Called with the version that was read before, whose class names unsaved parts may still have."""
        return

    def declared_skeletons(self) -> list[tuple[str, Skeleton]]:
        """Those that it states for its classes, with their names."""
        return []

    def with_skeletons(self, skeletons: Mapping[str, Skeleton]) -> Self:
        """The classes that have none take these, which are by their names."""
        return self

    @property
    def skeletons(self) -> Mapping[str, Skeleton]:
        """As `ImageFacts.skeletons`."""
        return {}


class SharedFormat(NamedFormat):
    many_images = True
    max_bytes = MAX_SHARED_BYTES

    @abstractmethod
    def open(self, content: bytes, context: Context) -> SharedFile: ...

    def read(self, content: bytes, given: Input) -> Contents:
        file = self.open(content, given.context)
        for notice in file.notices:
            given.notes.say(notice)
        entries = (
            entry._replace(annotations=self._entry_of(file.labels(image_id), given).annotations)
            if file.is_needed(image_id) or entry.size or given.has_image(entry.name or "")
            else entry
            for image_id, entry in tracked(list(file.images.items()), f"Reading {given.file}", given.progress)
        )
        return Contents(entries)
