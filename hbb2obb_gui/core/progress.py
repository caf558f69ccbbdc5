"""How long work reports to its caller, and hears that it should stop."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from hbb2obb_gui.core.errors import Cancelled

_T = TypeVar("_T")


@dataclass(frozen=True)
class Progress:
    """The work calls it with its stage, the steps done and their total (0 if unknown), from any thread."""

    show: Callable[[str, int, int], None] = lambda stage, done, total: None
    notice: Callable[[str], None] = lambda text: None
    cancelled: Callable[[], bool] = lambda: False

    def __call__(self, stage: str, done: int = 0, total: int = 0) -> None:
        self.check()
        self.show(stage, done, total)

    def check(self) -> None:
        if self.cancelled():
            raise Cancelled


SILENT = Progress()


def tracked(things: Sequence[_T], text: str, progress: Progress) -> Iterator[_T]:
    for done, thing in enumerate(things):
        progress(text, done, len(things))
        yield thing
