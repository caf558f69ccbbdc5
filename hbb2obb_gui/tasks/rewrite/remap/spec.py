"""`--class_map` as `remap` reads it: ids or names on either side."""

import re
from collections.abc import Mapping
from difflib import get_close_matches

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.folders import fold
from hbb2obb_gui.dataset.text import excerpt

_SIDE = r"""\s*("[^"]*"|'[^']*'|[^=,]*?)\s*"""
_ENTRY = re.compile(rf"{_SIDE}={_SIDE}(?:,\s*|$)")
_ID = re.compile(r"[0-9]{1,9}")


def parse_remap(spec: str, names: Mapping[int, str]) -> dict[int, int]:
    """A name stands for the id that it has now. Quotes make a name of anything."""
    mapping: dict[int, int] = {}
    position = 0
    while position < len(spec) or not mapping:
        entry = _ENTRY.match(spec, position)
        if not entry or not all(entry.groups()):
            raise InputError(
                f"The class map can't be read at {excerpt(spec[position:])}: expected OLD=NEW ids or names "
                "with commas between, as in 2=0,truck=1."
            )
        source, target = (_class_id(side, names) for side in entry.groups())
        if mapping.setdefault(source, target) != target:
            raise InputError(f"The class map sends class {source} to both {mapping[source]} and {target}.")
        position = entry.end()
    return mapping


def _class_id(side: str, names: Mapping[int, str]) -> int:
    # A class may be called 007, but 7 is an id whatever the names are.
    if _ID.fullmatch(side) and (side == str(int(side)) or side not in names.values()):
        return int(side)
    name = side[1:-1] if len(side) > 1 and side[0] == side[-1] and side[0] in "\"'" else side
    found = [class_id for class_id, each in names.items() if each == name]
    found = found or [class_id for class_id, each in names.items() if fold(each) == fold(name)]
    if len(found) > 1:
        raise InputError(f"Classes {found[0]} and {found[1]} are both called {excerpt(name)}. Give the id.")
    if not found:
        close = get_close_matches(name, [each for each in names.values() if not each.isdigit()], 1)
        hint = f"Did you mean {excerpt(close[0])}?" if close else "Give an id, from 0 up."
        whose = "The dataset has no class" if names else "The dataset has no class names, so none is"
        raise InputError(f"{whose} called {excerpt(name)}. {hint}")
    return found[0]
