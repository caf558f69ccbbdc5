"""One object of a label file by its values, whatever its white space, key order and ids."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

from hbb2obb_gui.core.boxes import SAME_BOX_PIXELS, Box, same_shape

FieldPath = tuple[str, ...]  # Where a value is in its object, such as ("attributes", "colour").
Key = str | FieldPath  # CLASS, SHAPE, or the path of any other field.
CLASS, SHAPE = "class", "shape"
_NOTHING = ("", "0", "0.0", "false", "unspecified", "none", "[]", "[[]]", "{}")


class Role(Enum):
    PLAIN = auto()
    BOX = auto()  # It spells the box. Such fields are compared together, in pixels, as SHAPE.
    ATTACHED = auto()  # It has coordinates that belong with the box: a mask, keypoints or parts.
    DERIVED = auto()  # It can be worked out again, as an area or a score can. It never clashes.
    ID = auto()  # Tools renumber it, so it is no difference. It may tell which object is which.


class Field(NamedTuple):
    value: Any
    role: Role = Role.PLAIN


Fields = Mapping[Key, Field]  # Empty fields are left out, since tools add and drop them freely.


@dataclass(frozen=True)
class LabelObject:
    """A line of `Labels`. It may have no box: a point, a comment, or VOC's `<size>`."""

    line: str
    box: Box | None = field(compare=False)
    read_fields: Callable[[str], Fields] = field(compare=False, repr=False)

    @classmethod
    def of_box(cls, box: Box) -> "LabelObject":
        """For a box that has no line."""
        return cls("", box, lambda _: {CLASS: Field(box.class_id)})

    @cached_property
    def fields(self) -> Fields:
        return self.read_fields(self.line)

    @property
    def by_path(self) -> dict[FieldPath, Field]:
        """Its fields, without the class."""
        return {key: each for key, each in self.fields.items() if isinstance(key, tuple)}

    def paths_of(self, role: Role) -> set[FieldPath]:
        return {path for path, each in self.by_path.items() if each.role is role}

    def keys_of(self, *roles: Role) -> set[Key]:
        return {key for key, each in self.fields.items() if each.role in roles}

    def in_words(self, keys: Collection[Key]) -> str:
        """Its values for those of the keys that are neither its class nor its shape."""
        words = []
        for path in sorted(key for key in keys if isinstance(key, tuple)):
            own = self.fields.get(path)
            if own is None:
                words.append(f"no {path[-1]}")
            elif own.role is Role.ATTACHED and isinstance(own.value, list | dict):
                words.append(f"its own {path[-1]}")  # Too many numbers to read.
            else:
                words.append(f"{path[-1]} {_short(own.value)}")
        return ", ".join(words)


def differences(a: LabelObject, b: LabelObject) -> set[Key]:
    if a is b:  # This spares reading the fields.
        return set()
    keys = differing_fields(a.fields, b.fields)
    if (a.box or b.box) and not is_in_place(a, b):
        keys.add(SHAPE)
    return keys


def is_in_place(a: LabelObject, b: LabelObject) -> bool:
    return bool(a.box and b.box and same_shape(a.box, b.box))


def differing_fields(a: Fields, b: Fields) -> set[Key]:
    keys = set()
    for key in a.keys() | b.keys():
        ours, theirs = a.get(key), b.get(key)
        role = (ours or b[key]).role
        if role in (Role.BOX, Role.ID):
            continue
        tolerance = SAME_BOX_PIXELS if role is Role.ATTACHED else 0
        if not (ours and theirs and _equal(ours.value, theirs.value, tolerance)):
            keys.add(key)
    return keys


def derived_keys(*versions: LabelObject) -> set[Key]:
    """The keys that are derived in each version that has them. A box's corners are, and a real mask isn't."""
    derived = {key for each in versions for key in each.keys_of(Role.DERIVED)}
    return derived.difference(*(each.keys_of(Role.PLAIN, Role.ATTACHED) for each in versions))


def shape_keys(*versions: LabelObject) -> set[Key]:
    """The box, and all that belongs with it."""
    return {SHAPE, *(key for each in versions for key in each.keys_of(Role.ATTACHED))}


def real_differences(a: LabelObject, b: LabelObject) -> set[Key]:
    return differences(a, b) - derived_keys(a, b)


def says_something(value: object) -> bool:
    """False for an empty or default value, such as the `{"occluded": false}` that CVAT gives every box."""
    if isinstance(value, dict):
        return any(map(says_something, value.values()))
    return value != [[]] and bool(value) if isinstance(value, list) else str(value).lower() not in _NOTHING


def _equal(a: Any, b: Any, tolerance: float) -> bool:
    if a == b:
        return True
    if isinstance(a, int | float) and isinstance(b, int | float):
        is_float = isinstance(a, float) and isinstance(b, float)
        return (is_float and math.isnan(a) and math.isnan(b)) or a - tolerance <= b <= a + tolerance
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(_equal(*pair, tolerance) for pair in zip(a, b, strict=True))
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_equal(a[key], b[key], tolerance) for key in a)
    return False


def _short(value: object) -> str:
    text = f"{value:g}" if isinstance(value, float) else " ".join(str(value).split())
    return text if len(text) <= 40 else f"{text[:40]}…"
