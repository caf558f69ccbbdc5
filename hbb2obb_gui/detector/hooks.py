"""How long work reports to its caller, and hears that it should stop."""

from collections.abc import Callable
from dataclasses import dataclass

from hbb2obb_gui.errors import Cancelled


@dataclass
class Hooks:
    """`progress` gets (text, done, total), where a total of 0 is unknown. Any thread may call these."""

    progress: Callable[[str, int, int], None] = lambda text, done, total: None
    notice: Callable[[str], None] = lambda text: None
    cancelled: Callable[[], bool] = lambda: False

    def stop_if_cancelled(self) -> None:
        if self.cancelled():
            raise Cancelled
