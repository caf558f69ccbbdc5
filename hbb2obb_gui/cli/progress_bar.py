"""Progress on stderr."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from tqdm import tqdm

from hbb2obb_gui.progress import Progress


@contextlib.contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar a stage. In a log file it is redrawn seldom."""
    bars: dict[str, Any] = {}

    def close() -> None:
        while bars:
            bars.popitem()[1].close()

    def progress(stage: str, done: int, total: int) -> None:
        if stage not in bars:
            close()
            interval = 0.1 if sys.stderr.isatty() else 5
            bars[stage] = tqdm(desc=stage, total=total or None, unit="", mininterval=interval, delay=0.3)
        bars[stage].update(done - bars[stage].n)

    try:
        yield progress
    finally:
        close()
