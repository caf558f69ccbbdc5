"""Files with one JSON object on each line."""

import json
from typing import Any

from hbb2obb_gui.core.errors import InputError

_DEEPEST = 100  # Comparing or writing a deeper value could exhaust Python's stack.


def object_in(line: str, place: str) -> dict[str, Any]:
    try:
        if "[" * _DEEPEST in line:
            raise RecursionError
        value = json.loads(line)
    except json.JSONDecodeError as error:
        fault = f"column {error.colno}: this is not valid JSON ({error.msg})"
        raise InputError(f"{place}, {fault}. Mend it, or export it again.") from None
    except (RecursionError, ValueError):
        raise InputError(f"{place} is nested too deeply, or holds a huge number. Export it again.") from None
    if not isinstance(value, dict):
        raise InputError(f"{place} is no JSON object. Each line must hold one.")
    return value
