"""What a format supplies. Each is one module with a subclass of `Format`, and a line in `registry`.

| to be | subclass |
|---|---|
| imported, and read as predictions | `Format`, with `read` |
| also reviewed in place, and exported from | `named.NamedFormat` |
| all that, with many images in one file | `shared.SharedFormat` |

Any of them can be exported to, once it has an `export_title` and `write`.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.formats.annotation import Annotation, Details
from hbb2obb_gui.dataset.formats.collection import Collection, Notes
from hbb2obb_gui.dataset.formats.columns import Columns
from hbb2obb_gui.dataset.formats.readings import Reading, Stated
from hbb2obb_gui.dataset.formats.skeletons import Skeleton
from hbb2obb_gui.dataset.formats.yolo.labels import NewFileStyle
from hbb2obb_gui.dataset.labels.classes import ClassIds
from hbb2obb_gui.dataset.labels.interface import Labels, Units
from hbb2obb_gui.dataset.labels.tracks import ALONE, Numbering
from hbb2obb_gui.dataset.text import MAX_LABEL_BYTES, head_and_tail, read_bytes

if TYPE_CHECKING:
    from hbb2obb_gui.dataset.dataset import Dataset

ORIENTED_FOLDER = "labels_obb"
LABEL_FOLDERS = ("labels_hbb", "labels", "labels_with_ids", ORIENTED_FOLDER)
ANNOTATION_FOLDERS = ("annotations", "annotation", "xml", "xmls", "json", "jsons")
SkeletonOf = Callable[[int], Skeleton | None]  # By class id.
FramesOf = Callable[[Path], Path | None]  # The folder of the images that a file of frames is for.


class ImageFacts(NamedTuple):
    """The image that some labels are for."""

    path: str  # As its label file names it, or would.
    size: Size
    stated_size: Size | None = None  # As its entry in a file of many images has it.
    skeletons: Mapping[str, Skeleton] = {}  # Those of that file's classes, by `class_name`, where known.
    orientation: int = 1  # EXIF's. `size` is that of the upright image.


class Context(NamedTuple):
    """What reading an image's labels needs besides their bytes."""

    file: str
    codec: str | None = None  # The `encoding` option.
    classes: ClassIds = ClassIds({})
    picture: ImageFacts | None = None
    template: Labels | None = None  # Other labels of the dataset, whose layout new objects copy.
    style: NewFileStyle = NewFileStyle(Units.PIXELS)
    reading: Reading | None = None  # None leaves the numbers as they are written.
    path: Path | None = None  # Of a file of many images, which others beside it may explain.
    numbering: Numbering = ALONE
    frames_of: FramesOf | None = None  # None looks near the file.


class ImageEntry(NamedTuple):
    """What a label file says of one image, before that image has been found."""

    name: str | None  # A path from any machine, which is never opened. None if the format states none.
    size: Size | None = None
    labelled: bool = True  # With no boxes, whether somebody has looked and found nothing.
    annotations: Sequence[Annotation] = ()  # Only `Format.read` gives them.
    split: str = ""  # As the file calls it.
    other_name: str = ""  # Tried if `name` finds no image.
    in_percent: bool = False  # The boxes are in percent of the image's sides, not in pixels.
    frame: int | None = None  # Its place in a video, from 0, where the format tells.


class Contents(NamedTuple):
    entries: Iterable[ImageEntry]
    classes: Mapping[str, str] = {}  # The `class_key`s that the file lists, by its own ids for them.


class Input(NamedTuple):
    """What an import passes to `Format.read`."""

    file: str  # As messages call it.
    codec: str | None
    notes: Notes
    progress: Progress
    voc_inclusive: bool = False
    columns: Columns | None = None
    path: Path | None = None
    has_image: Callable[[str], bool] = bool  # False for a name that means none of the images.
    as_predictions: bool = False  # Of a file that holds both, the predictions are wanted.
    frames_of: FramesOf | None = None
    keeps_tracks: bool = False  # The images are known to be frames, and their ids and marks are wanted.

    @property
    def context(self) -> Context:
        style = NewFileStyle(Units.PIXELS, columns=self.columns)
        return Context(self.file, self.codec, style=style, path=self.path, frames_of=self.frames_of)


class WriteOptions(NamedTuple):
    by_split: bool = False
    voc_inclusive: bool = False


class Exported(NamedTuple):
    """What an export or a merge takes of an image's labels."""

    boxes: Boxes  # The crowd regions come last.
    details: list[Details]  # One for each box, or none at all.
    is_whole: bool  # No object was left behind.


@dataclass(frozen=True)  # Two of one class are equal, also after a trip to another process.
class Format:
    key: ClassVar[str]  # As the `format` option takes it.
    title: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]  # New files get the first.
    sign: ClassVar[bytes]  # A pattern that is found near the start or the end of each file.
    many_images: ClassVar[bool] = False  # One file lists many images.
    names_classes: ClassVar[bool] = True  # Otherwise its files hold ids, which a names file explains.
    max_bytes: ClassVar[int] = MAX_LABEL_BYTES

    can_import: ClassVar[bool] = True
    is_default_for_suffix: ClassVar[bool] = False  # An import prefers it, and tries it on an unknown file.
    file_noun: ClassVar[str] = "a label file"
    field_quotes: ClassVar[str] = "“{}”"  # How messages quote a field's name.

    export_title: ClassVar[str] = ""  # Empty if nothing can be exported to it.
    own_options: ClassVar[tuple[str, ...]] = ()  # The options of `export` that only it takes.
    keeps_tracks: ClassVar[bool] = False  # An export to it has the boxes' track ids.
    offers_opening: ClassVar[bool] = False  # The window offers to open what it has exported.
    usual_val: ClassVar[float] = 0  # The share of images that an export holds out, unless it is told.

    @property
    def suffix(self) -> str:
        return self.suffixes[0]

    def has_suffix(self, name: str) -> bool:
        return name.lower().endswith(self.suffixes)

    def recognises(self, path: Path, *, or_empty: bool = False) -> bool:
        """By its content. `or_empty` counts an empty file too, where that is a file of this format."""
        return bool(re.search(self.sign, head_and_tail(path)))

    def holds_labels(self, path: Path) -> bool:
        """For a file that the user didn't name, which may be a detector's, or for another task."""
        return self.has_suffix(path.name) and self.recognises(path)

    def image_folder(self, path: Path) -> Path | None:
        """For a file that numbers its images, and names none."""
        return None

    def read_bytes(self, path: Path | str) -> bytes | None:
        """None only where there is no such file."""
        return read_bytes(
            path, self.max_bytes, f"a {self.title} file" if self.many_images else "a label file"
        )

    def read(self, content: bytes, given: Input) -> Contents:
        """A whole file, for an import. What is lost besides the annotations goes into the notes."""
        raise NotImplementedError

    def names_of_ids(self, found: Set[str], names: dict[int, str], file: Path) -> dict[int, str] | None:
        """None, unless the classes `found` in its files are ids. `names` are those of a names file."""
        return None

    def fitted(self, collection: Collection, task: str | None, progress: Progress) -> Collection:
        """With boxes that it can hold. An export calls this before it selects the images."""
        return collection

    def arranged(self, collection: Collection) -> Collection:
        """With splits and names that it can hold. An export calls this after it has selected the images."""
        turned = "Images with an EXIF orientation, which a reader must apply for the boxes to fit"
        for item in collection.items:
            collection.notes.add(turned, item.origin, item.turned)
        return collection

    def write(self, collection: Collection, folder: Path, options: WriteOptions, progress: Progress) -> None:
        """A new dataset, with its images, in an empty folder."""
        raise NotImplementedError


class EditableFormat(Format, ABC):
    """It is reviewed where it is, and saved in its own form."""

    folders: ClassVar[tuple[str, ...]]  # Where its files usually are, by precedence.
    is_recognisable: ClassVar[bool] = True  # Otherwise any file that is named like an image counts.
    ends_at_edge: ClassVar[bool] = True  # As `Labels.ends_at_edge`.

    @abstractmethod
    def parse(self, content: bytes | None, context: Context) -> Labels:
        """One image's labels. No content gives those of an unlabelled image."""

    @abstractmethod
    def exported(
        self, labels: Labels, size: Size, file: str, notes: Notes, skeleton_of: SkeletonOf
    ) -> Exported:
        """What is left behind goes into the notes, under the name `file`."""

    def stated(self, content: bytes | None, context: Context) -> Stated | None:
        """One image's boxes as they are written, if the format leaves their reading to `readings`."""
        return None

    def names_in(self, paths: Iterable[Path], context: Context) -> set[str]:
        """The class names in these files of one image each."""
        return set()

    def skeleton_finder(self, dataset: "Dataset") -> SkeletonOf:
        """For the skeletons that the dataset states outside its label files."""
        return lambda class_id: None
