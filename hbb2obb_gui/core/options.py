"""Options are declared once, as fields of a record. Flags, keywords, forms and checks are made from those.

@dataclass(frozen=True)
class LearnOptions:
    folds: int | None = option(None, Number(int, 2), "how many models", label="Folds")
"""

import contextlib
import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, field, fields
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Option, remedy

REQUIRED = MISSING  # In place of a default.


class Number(Struct, frozen=True):
    type: type[int] | type[float]
    low: float
    high: float = math.inf
    step: float = 1  # How far the arrows of its field in a form move it.
    suffix: str = ""  # Follows the number in a form. If it starts with "%", the form shows percent.
    zero_is_none: bool = False  # Lets a command line turn a remembered value off.

    def read(self, value: object) -> Any:
        with contextlib.suppress(ValueError, OverflowError):
            number = self.type(str(value))
            if number == 0 and self.zero_is_none:
                return None
            if self.low <= number <= self.high and math.isfinite(number):
                return number
        noun = "whole number" if self.type is int else "number"
        limits = f"of {self.low} or more" if self.high == math.inf else f"from {self.low} to {self.high}"
        raise ValueError(f"{str(value)!r} is not a {noun} {limits}.")


class Switch(Struct, frozen=True):
    has_opposite: bool = False  # A switch that the dataset remembers needs a `--no-` flag.

    def read(self, value: object) -> bool:
        if value not in (True, False):
            raise ValueError(f"{value!r} is neither True nor False.")
        return bool(value)


class Choice(Struct, frozen=True):
    titles: Mapping[Any, str]  # The values, each with its words in a form.

    def read(self, value: object) -> Any:
        for each in self.titles:
            if each == value:
                return each
        raise ValueError(f"{str(value)!r} is not one of {', '.join(self.titles)}.")


class Text(Struct, frozen=True):
    parse: Callable[[str], Any] = str  # Raises a ValueError that says what is wrong.
    several_words: bool = False  # On the command line, as in `--classes 0 2 5`.
    suggestions: Mapping[str, str] = {}  # A form offers these, by their titles, in place of a text field.

    def read(self, value: object) -> Any:
        return self.parse(as_text(value))


class Location(Struct, frozen=True):
    """The path of a folder or a file."""

    files: str = ""  # The file dialog's filter, if it may be a file.
    folders: bool = True
    parse: Callable[[str], Any] = Path

    def read(self, value: object) -> Any:
        if not isinstance(value, str | os.PathLike):
            raise ValueError(f"{value!r} is not a path.")
        return self.parse(os.fspath(value))


class Several(Struct, frozen=True):
    each: Text | Location

    def read(self, value: object) -> tuple[Any, ...]:
        assert isinstance(value, Iterable)
        return tuple(map(self.each.read, value))


# `read` takes what was typed, or a Python value, and gives the option's value or raises a ValueError.
ValueType = Number | Switch | Choice | Text | Location | Several
SHARE = Number(float, 0, 1, step=0.05)


class Spec(Struct, frozen=True):
    """All that is known of an option but its name."""

    default: Any
    type: ValueType
    help: str
    label: str = ""  # Its name in the window.
    unset: str = ""  # What happens if it is left out, where the default is None.
    metavar: str = ""
    short: str = ""  # Such as "-m".
    group: str = ""  # Its heading in `--help`.
    positional: bool = False


Specs = Mapping[str, Spec]


def option(default: Any, type: ValueType, help: str, **details: Any) -> Any:
    """A dataclass's field that is an option. `details` are further fields of `Spec`."""
    return declared(Spec(default, type, help, **details))


def declared(spec: Spec, group: str = "") -> Any:
    """A dataclass's field, for an option that several records share."""
    spec = structs.replace(spec, group=group or spec.group)
    if isinstance(spec.default, dict):
        return field(default_factory=spec.default.copy, metadata={Spec: spec})
    return field(default=spec.default, metadata={Spec: spec})


def options_of(record: type[Any], *groups: str) -> dict[str, Spec]:
    """The record's options, or only those of these groups."""
    specs = {each.name: each.metadata[Spec] for each in fields(record) if Spec in each.metadata}
    return {name: spec for name, spec in specs.items() if not groups or spec.group in groups}


def read_options(specs: Specs, given: Mapping[str, object]) -> dict[str, Any]:
    """The checked values of those options that are in `given`, and aren't None there."""
    values = {}
    for name, spec in specs.items():
        if given.get(name) is not None:
            try:
                values[name] = spec.type.read(given[name])
            except ValueError as error:
                raise InputError("", remedy("{}: {}", Option(name), str(error))) from None
    return values


def check_options(record: Any) -> None:
    """For a record that was filled in by other means than `read_options`."""
    read_options(options_of(type(record)), vars(record))


def as_text(value: object) -> str:
    """A value as one would type it."""
    if isinstance(value, Mapping):
        pairs = ((key, repr(each) if isinstance(each, str) else each) for key, each in value.items())
        return ",".join(f"{key}={each}" for key, each in pairs)
    if isinstance(value, list | tuple | set | range):
        return ", ".join(map(str, value))
    return "" if value is None else str(value)


def comma_separated(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(","))))
