"""Which images the user means by a path, a file name or a stem."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.words import listed
from hbb2obb_gui.dataset.folders import fold, stem


def find_images(given: Sequence[str], images: Iterable[str], root: Path, data: Path) -> list[str]:
    """Each of `given` is a path from the working folder or `data`, or a path's end. It needs no suffix."""
    by_name: dict[str, list[str]] = {}
    for image in dict.fromkeys(images):
        name = fold(image.rpartition("/")[2])
        for key in {name, stem(name)}:
            by_name.setdefault(key, []).append(image)
    return [_find(text, by_name.get(fold(Path(text).name), []), root, data) for text in given]


def _find(text: str, namesakes: list[str], root: Path, data: Path) -> str:
    places = [_place(base / text) for base in (Path(), data, root)]
    ending = "/" + Path(text).as_posix()
    for found in (
        *([image for image in namesakes if _place(root / image) == place] for place in places),
        [image for image in namesakes if f"/{image}".endswith(ending)],
        [image for image in namesakes if f"/{stem(image)}".endswith(ending)],
        [i for i in namesakes if any(fold(f"/{form}").endswith(fold(ending)) for form in (i, stem(i)))],
    ):
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(f"{text} could be {listed(found)}. Give its path from the dataset's folder.")
    raise InputError(f"The dataset has no image {text}. Give an image's path, file name or stem.")


def _place(path: Path) -> tuple[str, str]:
    """Folders may be reached through links, but two links to one picture are two images."""
    return os.path.realpath(path.parent), path.name
