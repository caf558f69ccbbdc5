"""Between class names and class ids."""

import copy
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hbb2obb_gui.core.errors import InputError

UNLISTED = 999_999  # The class of a name that came into the files after the dataset was opened.
LABELME_MARKERS = ("__ignore__", "_background_")  # labelme lists them among its classes, which they are not.


def class_name(stated: object) -> str:
    """Names that look the same are the same: a no-break space or a decomposed é makes no second class."""
    words = unicodedata.normalize("NFC", "" if stated is None else str(stated)).replace("\0", " ").split()
    return " ".join(words)


class ClassIds:
    """Translates between the class names in label files and the dataset's class ids."""

    def __init__(self, names: Mapping[int, str]) -> None:
        self._ids: dict[str, int] = {}
        self.spellings: Mapping[str, str] = {}  # By `class_name`, as the label files have them.
        self.as_ids = False  # The label files hold ids in place of names.
        self.use(names)

    def use(self, names: Mapping[int, str]) -> None:
        """A class's earlier names still give its id, since files may hold them."""
        self.names = names
        self._ids = self._ids | {class_name(name): key for key, name in sorted(names.items(), reverse=True)}

    def renumbered(self, new_ids: Mapping[int, int]) -> "ClassIds":
        changed = copy.copy(self)
        changed.names = {new_ids.get(key, key): name for key, name in self.names.items()}
        changed._ids = {name: new_ids.get(key, key) for name, key in self._ids.items()}
        return changed

    def outdated(self, names: Mapping[int, str]) -> dict[int, str]:
        """Those of `names` whose class had another name before, which files may still hold."""
        if self.as_ids:
            return {}
        return {key: names[key] for old, key in self._ids.items() if old != class_name(names.get(key, old))}

    def id_of(self, stated: str) -> int:
        name = class_name(stated)
        number = int(name) if name.isdecimal() and len(name) < 7 else UNLISTED
        if self.as_ids and number != UNLISTED:
            return number
        return self._ids.get(name, UNLISTED if number in self.names else number)

    def name_of(self, class_id: int) -> str:
        if class_id == UNLISTED:
            raise InputError("That class is new in the label files. Open the dataset again to use it.")
        if self.as_ids:
            return str(class_id)
        name = self.names.get(class_id, str(class_id))
        return self.spellings.get(class_name(name), name)


def names_after(classes: ClassIds, mapping: Mapping[int, int]) -> dict[int, str | None]:
    """New names for the classes that a remap merges (the lowest id's name) or drops (None)."""
    if classes.as_ids:
        ids = classes.names.keys() | mapping.keys()
        return {old: str(mapping[old]) if old in mapping else None for old in ids if mapping.get(old) != old}
    first = {new: old for old, new in sorted(mapping.items(), reverse=True)}
    return {
        old: classes.name_of(first[mapping[old]]) if old in mapping else None
        for old in classes.names.keys() | mapping.keys()
        if old not in mapping or first[mapping[old]] != old
    }


def merge_class_lists(class_lists: Iterable[Iterable[str]]) -> list[str]:
    """The union of the names, in the order of Python's `sorted`.

    >>> merge_class_lists([["dog", "person"], ["cat"]])
    ['cat', 'dog', 'person']
    """
    merged: set[str] = set()
    for names in class_lists:
        if isinstance(names, str):
            raise TypeError(f"Expected lists of class names, and got the single name {names!r}.")
        merged.update(names)
    return sorted(merged)


def build_class_index_mapping(source_classes: Sequence[str], target_classes: Sequence[str]) -> dict[int, int]:
    """Each index into `source_classes`, with the first index of the same name in `target_classes`.

    Raises ValueError for a source name that the target lacks.

    >>> build_class_index_mapping(["dog", "person"], ["cat", "dog", "person"])
    {0: 1, 1: 2}
    """
    target = {name: index for index, name in reversed(list(enumerate(target_classes)))}
    if missing := [name for name in source_classes if name not in target]:
        raise InputError(f"The target classes lack {', '.join(map(repr, missing))}.")
    return {index: target[name] for index, name in enumerate(source_classes)}


def map_class_ids(class_ids: ArrayLike, mapping: Mapping[int, int]) -> NDArray[np.int64]:
    """A new array of the same shape, with every id replaced.

    Raises ValueError, listing them, for ids that `mapping` lacks.

    >>> map_class_ids([1, 0, 1], {0: 1, 1: 2}).tolist()
    [2, 1, 2]
    """
    ids = np.asarray(class_ids)
    present, places = np.unique(ids, return_inverse=True)
    if unmapped := [each for each in present.tolist() if each not in mapping]:
        raise InputError(f"The mapping lacks the class ids {unmapped}.")
    table = np.array([mapping[each] for each in present.tolist()], dtype=np.int64)
    return np.asarray(table[places]).reshape(ids.shape)
