"""Which image a frame's number means, for files that name none."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from hbb2obb_gui.dataset.folders import Listing, fold, is_folder, naturally_sorted, some_entries, stem
from hbb2obb_gui.dataset.formats.base import ImageEntry
from hbb2obb_gui.dataset.images import IMAGE_SUFFIXES

_OWN_FOLDERS = ("gt", "det")  # Those of a sequence's files.
_FRAME_FOLDERS = ("img1", "images", "img", "imgs", "frames")
_SEQUENCE_FOLDERS = ("sequences", "image_02", "images")  # VisDrone's and KITTI's, with one for each file.
_LAST_NUMBER = re.compile(r"([0-9]+)[^0-9]*$")
_ROBOFLOW = re.compile(r"\.rf\.\w+$")
_MOST_FRAMES = 10**7  # A higher number is a time.


def sequence_home(file: Path) -> Path:
    return file.parent.parent if fold(file.parent.name) in _OWN_FOLDERS else file.parent


def frames_folder(file: Path) -> Path | None:
    """The folder of the images that this file is for."""
    home = sequence_home(file)
    inner = {fold(name): home / name for name in some_entries(home) if "." not in name}
    usual = [
        *(top / name / file.stem for top in file.parents[:2] for name in _SEQUENCE_FOLDERS),
        *(inner[name] for name in _FRAME_FOLDERS if name in inner),
        home,
    ]
    if found := next(filter(_has_images, usual), None):
        return found
    others = list(filter(_has_images, inner.values())) if len(inner) < 10 else []
    return others[0] if len(others) == 1 else None


def frames_folder_among(file: Path, folders: Sequence[Path], *, is_alone: bool) -> Path | None:
    """For a tracker's results, which may lie anywhere, and are named after their sequence."""
    if (own := frames_folder(file)) in folders:
        return own
    for name in (file.stem, sequence_home(file).name):
        if len(named := [each for each in folders if name in each.parts[-2:]]) == 1:
            return named[0]
    return folders[0] if is_alone and len(folders) == 1 else None


def number_in_name(name_stem: str) -> int | None:
    found = _LAST_NUMBER.search(_ROBOFLOW.sub("", name_stem))
    return int(found[1][-18:]) if found else None


def frame_numbers(names: Sequence[str], first: int = 1, frames: Collection[int] = ()) -> list[int]:
    """Those of these images, in a file that counts from `first` and has rows for these `frames`.

    The numbers in their names count from 0 if one is 0, else from 1. Names that have no fitting numbers
    are counted in their order.
    """
    numbers = [each for name in names if (each := number_in_name(stem(name))) is not None]
    least = min(numbers, default=0)
    # The rows begin before the images' numbers do, and there is an image for each of them.
    is_beyond = least > _MOST_FRAMES or (min(frames, default=least) + 1 < least and max(frames) <= len(names))
    if len(set(numbers)) < len(names) or is_beyond:
        return list(range(first, first + len(names)))
    return [each - min(least, 1) + first for each in numbers]


def frame_entries(
    file: Path, folder: Path | None, frames: Collection[int], first: int, shown: str
) -> tuple[dict[int, ImageEntry], list[str]]:
    """One for each image in `folder`, and for each of the `frames` that has none. With any notice."""
    names = naturally_sorted(Listing(folder).images) if folder else []
    numbers, lead = (
        frame_numbers(names, first, frames),
        folder.parts[-2:] if folder else (),
    )
    own = file.stem if sequence_home(file) == file.parent else sequence_home(file).name
    entries = {each: f"frame {each} of {own}" for each in frames}
    entries |= {each: "/".join((*lead, name)) for each, name in zip(numbers, names, strict=True)}
    is_shifted = names and numbers[0] != number_in_name(stem(names[0]))
    is_certain = 0 in frames or numbers[-1:] == [max(frames, default=0)]
    notices = (
        [f"Frame {numbers[0]} of {shown} is taken to be {names[0]}."] if is_shifted and not is_certain else []
    )
    return {each: ImageEntry(entries[each], frame=each - first) for each in sorted(entries)}, notices


def _has_images(folder: Path) -> bool:
    return is_folder(folder) and any(name.lower().endswith(IMAGE_SUFFIXES) for name in some_entries(folder))
