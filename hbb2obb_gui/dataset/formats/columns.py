"""What the fields of a row mean, where a file doesn't say."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from hbb2obb_gui.core.boxes import Frame

CLASS, CONFIDENCE, OTHER = "class", "conf", "_"


class BoxForm(Enum):
    """What a box's four numbers are."""

    CENTRE = ("xc", "yc", "w", "h")
    CORNERS = ("x1", "y1", "x2", "y2")
    LEFT_TOP = ("x1", "y1", "w", "h")

    def __str__(self) -> str:
        return ",".join(self.value)

    def frame(self, numbers: Sequence[float]) -> Frame:
        x, y, width, height = numbers
        if self is BoxForm.CORNERS:
            width, height = width - x, height - y
        if self is not BoxForm.CENTRE:
            x, y = x + width / 2, y + height / 2
        return Frame(x, y, width, height, 0)

    def numbers(self, bounds: Sequence[float]) -> tuple[float, float, float, float]:
        """The inverse of `frame`."""
        x, y, width, height = bounds
        if self is not BoxForm.CENTRE:
            x, y = x - width / 2, y - height / 2
        return (x, y, x + width, y + height) if self is BoxForm.CORNERS else (x, y, width, height)


ANY_FORM = (BoxForm.LEFT_TOP, BoxForm.CORNERS, BoxForm.CENTRE)  # The first is the one that COCO prescribes.


@dataclass(frozen=True)
class Columns:
    """Such as `class,conf,x1,y1,x2,y2`. Fields after the last one are kept, and not read."""

    words: tuple[str, ...]

    def __str__(self) -> str:
        return ",".join(self.words)

    @classmethod
    def of(cls, text: str) -> "Columns":
        columns = cls(tuple(re.split(r"[\s,]+", text.strip().lower())))
        words = [word for word in columns.words if word != OTHER]
        shape = set(words) - {CLASS, CONFIDENCE}
        if len(set(words)) < len(words) or not any(shape == set(form.value) for form in BoxForm):
            forms = " or ".join(map(str, BoxForm))
            raise ValueError(
                f"{text!r} must have {forms}, and may have class, conf and _ for any other field."
            )
        return columns

    @property
    def form(self) -> BoxForm:
        return next(form for form in BoxForm if set(form.value) <= set(self.words))

    def frame(self, numbers: Sequence[float]) -> Frame:
        """Of a box's four numbers alone, in the order that these columns have them."""
        by_word = dict(zip(filter(self.form.value.__contains__, self.words), numbers, strict=True))
        return self.form.frame([by_word[word] for word in self.form.value])

    def numbers(self, bounds: Sequence[float]) -> tuple[float, ...]:
        """The inverse of `frame`."""
        by_word = dict(zip(self.form.value, self.form.numbers(bounds), strict=True))
        return tuple(by_word[word] for word in self.words if word in by_word)

    def place_of(self, word: str) -> int | None:
        return self.words.index(word) if word in self.words else None
