"""How long work reports to its caller, and hears that it should stop."""

from collections.abc import Callable
from dataclasses import dataclass

from hbb2obb_gui.errors import Cancelled
from hbb2obb_gui.progress import Progress, no_progress


@dataclass
class Hooks:
    """`progress` gets (text, done, total), where a total of 0 is unknown. Any thread may call these."""

    progress: Progress = no_progress
    notice: Callable[[str], None] = lambda text: None
    cancelled: Callable[[], bool] = lambda: False

    def stop_if_cancelled(self) -> None:
        if self.cancelled():
            raise Cancelled
