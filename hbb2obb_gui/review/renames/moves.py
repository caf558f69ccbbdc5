"""Find where sampled files have gone, and work out from that where their neighbours are."""

import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.folders import is_folder, some_entries
from hbb2obb_gui.dataset.formats.registry import shared_formats
from hbb2obb_gui.dataset.names.choice import is_names_file
from hbb2obb_gui.review.renames.samples import SampledFile, identity_of, label_file_of


class Moves:
    """Old paths to new ones, from the dataset's root. The deepest folder that holds a path decides."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self.targets: dict[str, str] = {}
        self._reused: set[str] = set()  # Old paths at which there are other files now.

    def add(self, old: str, new: str, top: str = "", *, is_reused: bool = False) -> None:
        """Folders above `old` have moved too, if the paths end alike: up to `top`, and any that has gone."""
        while posixpath.basename(old) == posixpath.basename(new) and "/" in old and "/" in new:
            parent = posixpath.dirname(old)
            if not (top and old.startswith(f"{top}/")) and exists(self._dataset, parent):
                break
            old, new = parent, posixpath.dirname(new)
        self.targets[old] = new
        if is_reused:
            self._reused.add(old)

    def stay(self, folder: str) -> None:
        self.targets[folder] = folder

    def made(self) -> dict[str, str]:
        return {old: new for old, new in self.targets.items() if old != new}

    def new_path(self, path: str) -> str:
        old = path
        while old not in self.targets and "/" in old:
            old = old.rpartition("/")[0]
        if old in self.targets:
            new = (self.targets[old] + path[len(old) :]).removeprefix("/")
        elif self.targets.get("") and "/" not in path:  # The labels lay in the root itself.
            new = f"{self.targets['']}/{path}"
        else:
            return path
        if new == path or old in self._reused:
            return new
        # A file that is still there was left behind.
        return path if os.path.isfile(self._dataset.root / path) else new  # noqa: PTH113


def exists(dataset: Dataset, path: str) -> bool:
    return os.path.lexists(dataset.path_of(path))


def folder_like(sample: SampledFile, file: str) -> str:
    """What `sample.folder` would be for this file."""
    return file if sample.file == sample.top else posixpath.dirname(file)


def find_moved_images(dataset: Dataset, samples: Sequence[SampledFile], moves: Moves) -> None:
    """A split's images are renamed along with its labels, as from `valid` to `val`."""
    folder = posixpath.dirname(samples[0].image)
    if exists(dataset, folder):
        return moves.stay(folder)
    identities = {
        posixpath.basename(each.image): each.image_identity
        for each in samples
        if posixpath.dirname(each.image) == folder
    }
    if new := _holder(dataset, identities, list(_places_near(dataset, folder))):
        moves.add(folder, new)


def find_labels(dataset: Dataset, samples: Sequence[SampledFile]) -> str | None:
    """The folder that has these very files now: their own, the open one, or one nearby."""
    first = samples[0]
    identities = {each.file.removeprefix(first.folder).lstrip("/"): each.identity for each in samples}
    if _holder(dataset, identities, [first.folder]) is not None:
        return first.folder
    files = filter(None, (label_file_of(dataset, each.image) for each in samples))
    places = [folder_like(first, file) for file in files][:1]
    if any(exists(dataset, each.file) for each in samples) or not _has_labels(dataset, first):
        places += _places_near(dataset, first.folder)  # Else only some files were taken out of it.
    return _holder(dataset, identities, places)


def _has_labels(dataset: Dataset, sample: SampledFile) -> bool:
    names = some_entries(dataset.path_of(sample.folder))
    return any(name.endswith(Path(sample.file).suffix) and not is_names_file(name) for name in names)


def _holder(dataset: Dataset, identities: Mapping[str, str], places: Sequence[str]) -> str | None:
    """The one place with the most of these files, by their names. Copies by hard links can tie."""
    counts: dict[str, tuple[int, str]] = {}
    for place in places:
        path = dataset.path_of(place)
        if count := sum(identity_of(path / name) == each for name, each in identities.items() if each):
            counts.setdefault(os.path.realpath(path), (count, place))
    most = max((count for count, _ in counts.values()), default=0)
    best = [place for count, place in counts.values() if count == most]
    return best[0] if len(best) == 1 else None


def _places_near(dataset: Dataset, folder: str) -> Iterator[str]:
    """Where the folder would be if it, or one above it, had been renamed or moved into a neighbour."""
    path = dataset.path_of(folder)
    for moved in (path, *path.parents):
        if dataset.root.is_relative_to(moved):
            return
        for name in some_entries(moved.parent):
            other, rest = moved.parent / name, path.relative_to(moved)
            if is_folder(other):
                yield dataset.relative(other / rest)
                yield dataset.relative(other / moved.name / rest)
            elif moved == path and other.suffix == path.suffix and _may_be_shared_file(path):
                yield dataset.relative(other)


def _may_be_shared_file(path: Path) -> bool:
    return any(each.has_suffix(path.name) for each in shared_formats())
