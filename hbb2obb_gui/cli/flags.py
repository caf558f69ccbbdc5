"""Turn a command's function into a parser: each of its parameters is a record of options."""

import argparse
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, get_args

from hbb2obb_gui.core.options import (
    REQUIRED,
    Choice,
    Number,
    Several,
    Spec,
    Specs,
    Switch,
    Text,
    options_of,
    read_options,
)


class Flags(NamedTuple):
    """Annotates a parameter that takes other options than just those of its type."""

    specs: Specs
    build: Callable[..., Any]


def parse(parser: argparse.ArgumentParser, command: Callable[..., Any], words: list[str]) -> list[Any]:
    """The arguments to call `command` with."""
    parameters = [_flags_of(hint) for name, hint in command.__annotations__.items() if name != "return"]
    groups: dict[str, argparse._ActionsContainer] = {"": parser}
    for flags in parameters:
        for name, spec in flags.specs.items():
            if spec.positional:
                parser.add_argument(name, metavar=spec.metavar, nargs=_count(spec), help=_help(spec))
                continue
            if spec.group not in groups:
                groups[spec.group] = parser.add_argument_group(spec.group)
            spellings = dict.fromkeys(filter(None, [f"--{name}", f"--{name.replace('_', '-')}", spec.short]))
            groups[spec.group].add_argument(*spellings, default=None, help=_help(spec), **_details(spec))
    # Before Python 3.14, argparse takes a value such as `-5,0,10,10` for an unknown option.
    parser._negative_number_matcher = re.compile(r"-(\.?\d|inf|nan)", re.IGNORECASE)
    given = vars(parser.parse_intermixed_args(words))
    return [flags.build(**read_options(flags.specs, given)) for flags in parameters]


def _flags_of(hint: Any) -> Flags:
    flags: Flags = get_args(hint)[1] if get_args(hint) else Flags(options_of(hint), hint)
    return flags


def _count(spec: Spec) -> Any:
    """How many words a positional argument takes, as argparse's `nargs`."""
    if isinstance(spec.type, Several):
        return "+" if spec.default is REQUIRED else "*"
    return None if spec.default is REQUIRED else "?"


def _details(spec: Spec) -> Mapping[str, Any]:
    details = {"metavar": spec.metavar or None, "required": spec.default is REQUIRED}
    match spec.type:
        case Switch(has_opposite):
            return {"action": argparse.BooleanOptionalAction if has_opposite else "store_true"}
        case Choice(titles):
            return details | {"metavar": f"{{{','.join(titles)}}}"}
        case Number(number_type):
            return details | {"metavar": spec.metavar or ("N" if number_type is int else "F")}
        case Several():
            return details | {"action": "append"}
        case Text(several_words=True):
            return details | {"nargs": "+"}
    return details


def _help(spec: Spec) -> str:
    text = spec.help
    if spec.unset:
        text += f" (default: {spec.unset})"
    elif spec.default and spec.default is not REQUIRED:
        text += f" (default: {spec.default})"
    elif isinstance(spec.type, Several) and not spec.positional:
        text += " (repeatable)"
    return text.replace("%", "%%")
