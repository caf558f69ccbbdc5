"""What COCO datasets and COCO results have in common."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hbb2obb_gui.dataset.text import MEGABYTE, decode, guess_notices, read_bytes
from hbb2obb_gui.errors import InputError

MAX_COCO_BYTES = 2048 * MEGABYTE


def load_coco(
    file: Path,
    shown: str,
    take: Callable[[dict[str, Any]], object],
    codec: str | None,
    notify: Callable[[str], None],
) -> Any:
    """`take` gets each object as it is parsed, and gives what stands in its place."""
    text, encoding = decode(read_bytes(file, MAX_COCO_BYTES, "a COCO file") or b"", shown, codec)
    for notice in guess_notices(shown, encoding, codec):
        notify(notice)
    try:
        return json.loads(text, object_hook=take)
    except json.JSONDecodeError as error:
        place = f"{shown}, line {error.lineno}, column {error.colno}"
        raise InputError(
            f"{place}: this is not valid JSON ({error.msg}). Mend it, or export it again."
        ) from None
    except (RecursionError, ValueError):
        raise InputError(f"{shown} is nested too deeply, or holds a huge number. Export it again.") from None


def coco_id(value: object) -> str:
    """3, 3.0 and " 3" are one id."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
