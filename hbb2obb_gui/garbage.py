"""Keep Python's garbage collector from going over and over what start-up builds: a tenth of a launch."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def built_to_last() -> Iterator[None]:
    """No collection runs inside, and none looks at what exists by its end."""
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()
