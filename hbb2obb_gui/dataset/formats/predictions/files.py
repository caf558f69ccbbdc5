"""The files of a folder of predictions: which format each has, and which belongs to an image."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.sampling import spread
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.folders import fold, inside, loose_stem, shown_from, stem, walk
from hbb2obb_gui.dataset.formats import registry
from hbb2obb_gui.dataset.formats.base import Format
from hbb2obb_gui.dataset.formats.coco.format import Coco
from hbb2obb_gui.dataset.image_index import NamesByImage, StatedIn
from hbb2obb_gui.dataset.names.choice import YAML_SUFFIXES, is_names_file, names_files_in
from hbb2obb_gui.dataset.text import head_and_tail

_SNIFFED_FILES = 40  # Of each suffix, unless a format of many images is among them.
_NO_RESULTS = (*YAML_SUFFIXES, ".log", ".md", ".db", ".ini")
_OTHER_LABELS = re.compile(r"labels(?!_hbb$).*")  # In a whole dataset, labels_hbb wins over these.


def files_in(top: Path) -> list[str]:
    """Those that might hold predictions, by their paths from `top`: a `Path` for each would be slow."""
    names = list[str]()
    for folder, listing in walk(top):
        if listing.error and folder == top:
            raise InputError(f"{folder} can't be read: {listing.error}.")
        if "labels_hbb" in listing.folders:  # As with `os.walk`, this prunes the search.
            listing.folders = [name for name in listing.folders if not _OTHER_LABELS.fullmatch(name)]
        start = "".join(f"{part}/" for part in folder.relative_to(top).parts)
        kept = (name for name in listing.others if not name.lower().endswith(_NO_RESULTS))
        names += [start + name for name in kept if not is_names_file(name)]
    return names


def names_files_for(folder: Path) -> list[Path]:
    homes = [folder, folder / "labels_hbb", folder / "labels"]
    if fold(folder.name) in ("labels", "labels_hbb"):
        homes.append(folder.parent)
    return [file for home in homes for file in names_files_in(home)]


def by_format(top: Path, names: list[str]) -> dict[Format, list[str]]:
    """In the registry's order. Files of one image each go by a sample of those with their suffix."""
    by_suffix, found = defaultdict(list), defaultdict(list)
    for name in names:
        by_suffix[name.rpartition(".")[2].lower()].append(name)
    for alike in by_suffix.values():
        formats = {name: _format_of(top / name) for name in spread(alike, _SNIFFED_FILES)}
        if any(each and each.many_images for each in formats.values()):
            formats = {name: formats.get(name) or _format_of(top / name) for name in alike}
        shared = {name: each for name, each in formats.items() if each and each.many_images}
        for name, format in shared.items():
            found[format].append(name)
        # An empty or damaged file looks like nothing, but is still some image's.
        votes = Counter(each for name, each in formats.items() if each and name not in shared)
        for format, _ in votes.most_common(1):
            found[format] += [name for name in alike if name not in shared]
    return {format: found[format] for format in registry.FORMATS if format in found}


def holds_coco_results(path: Path) -> bool:
    sample = head_and_tail(path) if Coco().has_suffix(path.name) else b""
    return all(key in sample for key in (b'"image_id"', b'"category_id"', b'"score"'))


def _format_of(file: Path) -> Format | None:
    if holds_coco_results(file):
        return Coco()
    # YOLO's rows are the least distinct.
    formats = sorted(registry.FORMATS, key=lambda each: (each == registry.YOLO, not each.many_images))
    return next((each for each in formats if each.has_suffix(file.name) and each.recognises(file)), None)


class ImageFiles:
    """A file for each image, by its path from `folder`. Each is read when it is asked for."""

    def __init__(
        self,
        format: Format,
        folder: Path,
        names: list[str],
        dataset: Dataset,
        stated_in: StatedIn | None = None,
    ) -> None:
        self.folder, self.names = folder, names
        self._format, self._dataset, self._stated_in = format, dataset, stated_in
        self._shown_folder = shown_from(dataset.root, folder)

    def shown(self, name: str) -> str:
        return f"{self._shown_folder}/{name}".removeprefix("./")

    def read(self, name: str) -> tuple[str, bytes] | None:
        """What messages call the file, and its content."""
        content = self._format.read_bytes(inside(self.folder, name))
        return None if content is None else (self.shown(name), content)

    def read_for(self, image: str) -> tuple[str, bytes] | None:
        name_stem = self._by_image.name_of(image)
        return self.read(self._by_stem[name_stem]) if name_stem else None

    def unmatched(self, images: Iterable[str], matched: Iterable[str] = ()) -> list[str]:
        """`matched` are files that are known to have an image. Looking one up takes far longer."""
        others = set(self.names).difference(matched)
        stems = set(map(_loose_name, others))
        used = self._by_image.names_of(image for image in images if _loose_name(image) in stems)
        return [name for name in others if stem(name) not in used]

    @cached_property
    def _by_stem(self) -> dict[str, str]:
        return {stem(name): name for name in self.names}

    @cached_property
    def _by_image(self) -> NamesByImage:
        return NamesByImage(self._by_stem, self._dataset.index_images, self._stated_in)


def _loose_name(path: str) -> str:
    return loose_stem(stem(path.rpartition("/")[2]))
