"""How long work reports its progress. The callback may raise `Cancelled` to stop the work."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]  # The stage, the steps done, and their total (0 if unknown).


def no_progress(stage: str, done: int, total: int) -> None:
    pass
