"""What a script is told of a finding or a box."""

from collections.abc import Callable
from dataclasses import dataclass, field

from hbb2obb_gui.core.boxes import Bounds
from hbb2obb_gui.review.index.queue import Target


@dataclass(frozen=True)
class Finding:
    """Boxes are `xc yc w h`, in pixels. Two are equal whatever the ranking has learnt between them."""

    image: str
    kind: str
    box: Bounds
    class_id: int
    detected_box: Bounds | None
    detected_class: int | None
    confidence: float | None
    priority: float = field(compare=False)
    points: tuple[tuple[float, float], ...] | None
    _target: Target = field(compare=False, repr=False)
    _reason: Callable[[], str] = field(compare=False, repr=False)
    _copies: int = field(default=1, compare=False, repr=False)  # How many such boxes the image had.

    @property
    def reason(self) -> str:
        return self._reason()
