"""Tell what the model libraries' exceptions mean."""

import contextlib
import re
from collections.abc import Iterator

from hbb2obb_gui.core.errors import Cancelled, InputError, ReviewError, reason_of
from hbb2obb_gui.core.messages import Option, remedy

_NO_MEMORY = (
    "out of memory",
    "can't allocate memory",
    "failed to allocate",
    "bad_alloc",
    "not enough memory",
)


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in _NO_MEMORY)


def first_line(error: BaseException) -> str:
    plain = re.sub(r"\x1b\[[\d;]*m", "", reason_of(error))
    return (plain.strip().splitlines() or [type(error).__name__])[0].rstrip(". ")


@contextlib.contextmanager
def in_plain_words(model: str) -> Iterator[None]:
    """Turn any error of a model library into one that tells the user what went wrong, and what to try."""
    try:
        yield
    except (ReviewError, Cancelled):
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise ReviewError(
                f"The model {model} ran out of memory.",
                remedy("Try a smaller {}, {}, or a smaller model.", Option("imgsz"), Option("tile")),
            ) from error
        if isinstance(error, OSError):
            raise ReviewError(f"Can't read {error.filename or model}: {reason_of(error)}.") from error
        raise InputError(f"The model {model} failed: {first_line(error)}. Check its settings.") from error
