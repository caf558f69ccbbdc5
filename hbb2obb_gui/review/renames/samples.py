"""The store remembers a few files of each label folder, by which the folder is known under another name."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.files import content_hash, file_stamp
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.settings import Setting

FILES_PER_FOLDER = 8
_MOST_FOLDERS = 32


class SampledFile(NamedTuple):
    """The last three fields are empty for a file that is known only from the store's history."""

    label_set: str
    image: str
    file: str
    top: str  # The `--hbb_dir` that would open it.
    identity: str = ""
    image_identity: str = ""
    hash: str = ""

    @property
    def folder(self) -> str:
        """A COCO file counts as a folder of labels."""
        return self.file if self.file == self.top else posixpath.dirname(self.file)


LABEL_SAMPLES = Setting("label_samples", list[SampledFile], [])


def identity_of(path: Path) -> str:
    """A file keeps this when it is moved within its disk, and a copy gets another. Empty for no file."""
    if not (stamp := file_stamp(path)):
        return ""
    size, modified, _, inode = stamp
    return f"{inode}:{size}:{modified}"  # The inode alone is reused once its file is deleted.


def by_folder(samples: Iterable[SampledFile]) -> list[list[SampledFile]]:
    folders = defaultdict(list)
    for sample in samples:
        folders[sample.label_set, sample.folder].append(sample)
    return list(folders.values())


def label_file_of(dataset: Dataset, image: str) -> str | None:
    """The file that holds the image's labels, if there is one."""
    with suppress(InputError, OSError):
        if dataset.files.lists(image):
            return dataset.relative(dataset.label_path(image))
    return None


def is_open(dataset: Dataset, sample: SampledFile) -> bool:
    """Whether the dataset keeps that image's labels in that file, or would."""
    if dataset.format.many_images:
        return label_file_of(dataset, sample.image) == sample.file
    return dataset.relative(dataset.label_path(sample.image)) == sample.file


def take_samples(dataset: Dataset, store: Store) -> None:
    """Of the images last worked on and the first ones, so that the cost is the same for any dataset."""
    stored, label_set = LABEL_SAMPLES.get(store), dataset.label_set
    ours = {each.image: each for each in stored if each.label_set == label_set}
    # Listing the first images sorts their whole folder, so that is done only once.
    first = islice(dataset.iter_images(), FILES_PER_FOLDER) if dataset.has_labels and not ours else ()
    images = defaultdict(list)
    for image in dict.fromkeys([*store.journal.recent_images(), *ours, *first]):
        images[posixpath.dirname(image)].append(image)
    hashes, samples = {each.identity: each.hash for each in ours.values()}, []
    for neighbours in islice(images.values(), _MOST_FOLDERS):
        earlier = [ours[image] for image in neighbours if image in ours]
        # The latest images may all be unlabelled, so the first ones, which come last, are tried too.
        tried = [*neighbours[:FILES_PER_FOLDER], *(each.image for each in earlier)]
        tried += neighbours[-FILES_PER_FOLDER:]
        if earlier and not any(is_open(dataset, each) for each in earlier):
            tried = []  # A later launch has given this label set's name to another folder.
        found = filter(None, (_sample(dataset, image, hashes) for image in dict.fromkeys(tried)))
        # Labels that are out of reach keep their samples, as they may have just been moved.
        samples += list(islice(found, FILES_PER_FOLDER)) or earlier
    if samples:
        LABEL_SAMPLES.set(store, samples + [each for each in stored if each.label_set != label_set])


def _sample(dataset: Dataset, image: str, hashes: dict[str, str]) -> SampledFile | None:
    """`hashes` has those known so far, by identity: a COCO file can be large."""
    if not (file := label_file_of(dataset, image)):
        return None
    identity = identity_of(path := dataset.path_of(file))
    try:
        hashes[identity] = hashes.get(identity) or content_hash(path)
    except OSError:
        return None
    (place,) = dataset.places_of([image]).values()
    top = (
        file if dataset.format.many_images else dataset.relative(place.folder if place.beside else place.top)
    )
    image_identity = identity_of(dataset.image_path(image))
    return SampledFile(dataset.label_set, image, file, top, identity, image_identity, hashes[identity])
