"""A dataset's label files, where each image has its own. `shared_files` is the same for files of many images.

An image's *part* is the bytes of its labels: here, all of its file. None stands for an unlabelled image.
"""

import contextlib
import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.core.messages import Message
from hbb2obb_gui.core.sampling import spread
from hbb2obb_gui.dataset.discovery.image_tree import ImageTree, Parts, parts_of
from hbb2obb_gui.dataset.discovery.label_search import LabelSearch
from hbb2obb_gui.dataset.discovery.roots import split_of_folder
from hbb2obb_gui.dataset.discovery.splits import first_split, split_of_file
from hbb2obb_gui.dataset.folders import is_folder, same_file, stem
from hbb2obb_gui.dataset.formats.base import Context, ImageFacts
from hbb2obb_gui.dataset.formats.shared import SharedFile
from hbb2obb_gui.dataset.formats.skeletons import Skeleton
from hbb2obb_gui.dataset.labels.interface import Labels
from hbb2obb_gui.dataset.training_caches import remove_training_caches

if TYPE_CHECKING:
    from hbb2obb_gui.dataset.dataset import Dataset

ImageParts = Mapping[str, bytes | None]  # By image.
_TEMPLATES_TRIED = 10


class Update(NamedTuple):
    """A file's next version, ready to be written."""

    before: bytes | None
    after: bytes | None
    parts: ImageParts  # The changed images', as they will be read.
    parsed: SharedFile | None = None


class LabelFiles:
    """`file` is a path from the root, and `content` any version of that file. Threads may share it."""

    def __init__(self, dataset: "Dataset", tree: ImageTree, search: LabelSearch, found: list[Path]) -> None:
        """`tree` has the images under review. `found` are some of the files; of shared ones, all."""
        self._dataset, self._tree, self._search, self.sample = dataset, tree, search, found
        self.shared: list[Path] = []  # The files that hold many images.
        self.gui_thread: int | None = None  # Its id. It never waits for large files to be read again.

    @property
    def is_large(self) -> bool:
        """Whether reading or writing a file would hold the window up."""
        return False

    @property
    def is_outdated(self) -> bool:
        """Whether `refresh` has anything to read."""
        return False

    @property
    def notices(self) -> list[str]:
        return []

    def refresh(self) -> None:
        """Read the files that are kept in memory again, where they have changed."""

    def parsed(self) -> dict[Path, SharedFile]:
        """Those of the files of many images that can be read."""
        return {}

    def take_new_images(self) -> None:
        """The dataset has gained or lost images."""

    def paths(self, *, orphans: bool = False) -> Iterator[Path]:
        """Every file, also those of other splits. With `orphans`, only those that belong to no image."""
        return self._search.label_files(orphans)

    def path_of(self, image: str) -> Path:
        return Path(self._search.places.label_path(*split_image(image)))

    def homeless(self, image: str) -> Message | None:
        """Why there is nowhere to keep the image's labels, if so."""
        return None

    def has_labels_for(self, folder: str) -> bool:
        """Whether any image in this folder has some."""
        names = self._tree.listing(parts_of(folder)).images
        return any(self.lists(posixpath.join(folder, name)) for name in spread(names, 500))

    def lists(self, image: str) -> bool:
        """Whether a file has a place for the image now."""
        return self.path_of(image).is_file()

    def stated_splits(self) -> Iterable[tuple[str, str]]:
        """Images, with the splits that their files are for, as `Annotations/val` says. It may walk."""
        places = self._search.places
        for parts in self._search.tree.image_folders():
            place = places[parts]
            if place.others or (
                not place.beside and not first_split(parts) and split_of_folder(place.folder.name)
            ):
                for name in self._tree.listing(parts).images:
                    path = Path(places.label_path(parts, name))
                    if (split := split_of_folder(path.parent.name)) and path.exists():
                        yield "/".join((*parts, name)), split

    @property
    def may_state_splits(self) -> bool:
        return any(
            split_of_file(path) for path in self.sample if self.shared or split_of_folder(path.parent.name)
        )

    def part_of(self, image: str) -> tuple[str, bytes | None]:
        """The image's file, and its part."""
        dataset, places = self._dataset, self._search.places
        parts, name = split_image(image)
        path, place = places.label_path(parts, name), places[parts]
        content = dataset.format.read_bytes(path)
        if content is not None:
            self._note_folder(parts)
        elif not is_folder(place.folder):
            # Saving would create the folder again: without the image's boxes, or on an unmounted share.
            folder = dataset.relative(place.folder)
            if moved := places.stray_label_folder(parts, name):
                raise InputError(
                    f"The label folder {folder} is missing, and {dataset.relative(moved)} has this image's "
                    "labels. Give that its name back, or move it away."
                )
            if place.existed or (dataset.has_labels and not is_folder(dataset.label_folder)):
                raise InputError(f"The label folder {folder} has gone. Bring it back.")
        return dataset.relative(path), content

    def clash(self, image: str) -> list[str]:
        """The other images that share its label file, and the names file if that has the same name."""
        (parts, name), search = split_image(image), self._search
        others = [
            other
            for folder in search.places.sharing(parts)
            for namesake in self._tree.listing(folder).images_called(stem(name))
            if (other := "/".join((*folder, namesake))) != image
            and same_file(self.path_of(other), self.path_of(image))
        ]
        if search.is_reserved(stem(name) + search.format.suffix):
            path = self.path_of(image)
            if os.path.lexists(path) and not search.format.recognises(path, or_empty=True):
                others.append(self._dataset.relative(path))
        return others

    def image_facts(self, image: str, file: str, size: Size) -> ImageFacts:
        dataset = self._dataset
        path = os.path.relpath(dataset.image_path(image), dataset.path_of(file).parent)
        return ImageFacts(Path(path).as_posix(), size)

    def labelled_images(self) -> dict[str, list[str]]:
        """Those of the whole dataset, sorted, by their file of many images if they have one."""
        tree, suffix, images = self._search.tree, self._search.format.suffix, list[str]()
        for parts in tree.image_folders():
            listing, lead = tree.listing(parts), "".join(f"{part}/" for part in parts)
            names = tree.folders[self._search.places[parts].folder].ending_in(suffix)
            images += (lead + image for name in names for image in listing.images_called(stem(name)))
        return {"": sorted(images)}

    def class_names(self) -> list[str]:
        """Those that the files state. This reads them all."""
        style = self._dataset.style
        return sorted(self._dataset.format.names_in(self.paths(), Context("", style.codec, style=style)))

    def declared_skeletons(self) -> list[tuple[str, Skeleton]]:
        """Those that the files state for their classes, with the classes' names."""
        return []

    def template(self) -> Labels | None:
        """Some existing labels with a box, whose layout new files and objects copy."""
        format, style = self._dataset.format, self._dataset.style
        for path in self.sample[:_TEMPLATES_TRIED]:
            with contextlib.suppress(InputError):
                labels = format.parse(format.read_bytes(path), Context("", style.codec, style=style))
                if len(labels.box_lines):
                    return labels
        return None

    def parts_in(self, file: str, content: bytes | None, images: Iterable[str]) -> dict[str, bytes | None]:
        return dict.fromkeys(images, content)

    def with_parts(
        self, file: str, content: bytes | None, parts: ImageParts, skeletons: Mapping[str, Skeleton] = {}
    ) -> bytes | None:
        """With these parts in place of its own, and with the skeletons that its classes lack."""
        return next(iter(parts.values()), content)

    def last_read_with(self, file: str, parts: ImageParts) -> bytes | None:
        """Like `with_parts`, from the last version that could be read, since the file may be out of reach."""
        return self.with_parts(file, None, parts)

    def only(self, parts: ImageParts) -> bytes | None:
        """The file of these images, whose saved parts they are, without any others."""
        return next(iter(parts.values()))

    def classes_in(self, file: str, content: bytes) -> list[int | None]:
        """The class of each line or object."""
        return self._dataset.parse_file(file, content).line_classes()

    def renumbered(self, file: str, content: bytes, mapping: Mapping[int, int]) -> bytes:
        """As `Labels.renumbered`."""
        return self._dataset.parse_file(file, content).renumbered(mapping).to_bytes()

    def renamed(self, file: str, content: bytes, names: Mapping[int, str | None]) -> bytes:
        """As `Labels.renamed`."""
        return self._dataset.parse_file(file, content).renamed(names).to_bytes()

    def update(self, path: Path, saved: ImageParts, parts: ImageParts) -> Update:
        """The file as it is on disk now, with `parts`. It leaves out an image whose part is no longer the
        `saved` one, since another program has changed that. A file that has gone is made again."""
        before, (image, part) = self._dataset.format.read_bytes(path), next(iter(parts.items()))
        return Update(before, part, {image: part} if before in (saved[image], None) else {})

    def note_written(self, path: Path, update: Update) -> None:
        remove_training_caches(self._dataset.root, [path])
        for image in update.parts:
            self._note_folder(split_image(image)[0])

    def _note_folder(self, parts: Parts) -> None:
        """Remember that this label folder exists, so that it isn't created again if it disappears."""
        places = self._search.places
        if not places[parts].existed:
            places.known[parts] = places[parts]._replace(existed=True)


def split_image(image: str) -> tuple[Parts, str]:
    """Its folders, and its name."""
    folder, _, name = image.rpartition("/")
    return parts_of(folder), name
