"""Renumbering classes by name."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hbb2obb_gui.core.errors import InputError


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
