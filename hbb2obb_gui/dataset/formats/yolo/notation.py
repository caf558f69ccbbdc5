"""The one writer of YOLO's rows, in a notation that can be taken from a file."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hbb2obb_gui.core.boxes import Box
from hbb2obb_gui.core.geometry import Size, clip, to_corners
from hbb2obb_gui.dataset.formats.yolo.grammar import field_spans, is_punctuated
from hbb2obb_gui.dataset.labels.interface import Units

Scale = tuple[float, float]
SCORE_DECIMALS = 4
# Ultralytics takes a keypoint without a flag as unlabelled if it is negative, but refuses any under -0.01.
_UNLABELLED_COORDINATE = "-0.001"
USUAL_DECIMALS = {Units.PIXELS: 2, Units.NORMALIZED: 6, Units.PERCENT: 4}
_MOST_DECIMALS = {Units.PIXELS: 10, Units.NORMALIZED: 16, Units.PERCENT: 14}  # More would be noise.
_IMAGE_SIDE = {Units.NORMALIZED: 1, Units.PERCENT: 100}


def scale_of(size: Size, units: Units) -> Scale:
    """The pixels in one of these units, across and down."""
    return (1, 1) if units is Units.PIXELS else (size[0] / _IMAGE_SIDE[units], size[1] / _IMAGE_SIDE[units])


class Notation(NamedTuple):
    decimals: int
    trimmed: bool  # Trailing zeros are dropped, …
    fewest_decimals: int = 0  # … down to this many: 1 where a whole number is written "12.0".
    separator: str = " "
    point: str = "."
    quote: str = ""
    class_tail: str = ""  # ".0" where classes are written "3.0".
    score_decimals: int = SCORE_DECIMALS
    signed_zero: bool = False  # A small negative number rounds to "-0", as hbb2obb writes it.
    unlabelled: str = _UNLABELLED_COORDINATE  # The trainers of faces and plates write -1.

    @classmethod
    def usual(cls, units: Units) -> "Notation":
        return cls(USUAL_DECIMALS[units], trimmed=units is Units.PIXELS)

    @classmethod
    def of(cls, box_lines: Sequence[str]) -> "Notation":
        """The notation of some lines, each of which is a box. Those that a trainer can read come first."""
        box_lines = [line for line in box_lines if not is_punctuated(line)] or box_lines
        places: list[int] = []
        score_places: list[int] = []
        separators: Counter[str] = Counter()
        padded = commas = False
        unlabelled = _UNLABELLED_COORDINATE
        for line in box_lines:
            spans = field_spans(line)
            fields = [line[start:end].strip() for start, end in spans]
            places += map(_decimals, fields[1:5])
            if fields[-1].startswith("-1") and fields[-1] == fields[-2]:
                unlabelled = fields[-1]
            if len(fields) in (6, 10):
                score_places += map(len, re.findall(r"[.,](\d+)$", fields[-1]))
            separators.update(line[spans[i][1] : spans[i + 1][0]].replace('"', "") for i in range(4))
            padded = padded or any(re.search(r"[.,]\d+0$", field) for field in fields[1:5])
            commas = commas or any("," in field for field in fields[1:5])
        separator = separators.most_common(1)[0][0] or " "
        tail = re.search(r"[.,]0+$", fields[0])
        quoted = line.lstrip().startswith('"') or (commas and separator == ",")
        return cls(
            decimals=max(places),
            trimmed=not padded and min(places) < max(places),
            fewest_decimals=min(*places, 1),
            separator=separator,
            point="," if commas else ".",
            quote='"' if quoted else "",
            class_tail=tail.group() if tail else "",
            score_decimals=min(max(*score_places, 2), 16) if score_places else SCORE_DECIMALS,
            unlabelled=unlabelled,
        )

    def row(self, box: Box, scale: Scale = (1, 1), *, flags: bool = True, scored: bool = False) -> str:
        """The box as it is, with no line end. Its coordinates are divided by `scale`."""
        fields = [f"{box.class_id}{self.class_tail}", *self.shape_fields(box, scale, flags=flags)]
        return self.joined([*fields, self._spelt_score(box.score)] if scored else fields)

    def shape_fields(self, box: Box, scale: Scale, *, flags: bool = True) -> list[str]:
        """With `flags`, each keypoint has its visibility."""
        if box.outline and box.border:
            return self._pairs(itertools.chain(*box.outline.points), scale)
        fields = self._pairs(box.bounds.tolist(), scale)
        if box.outline and box.outline.visibility:
            for point, seen in zip(box.outline.points, box.outline.visibility, strict=True):
                if flags:
                    fields += [*(self._pairs(point, scale) if seen else ("0", "0")), f"{seen:g}"]
                else:
                    unlabelled = self.unlabelled.replace(".", self.point)
                    fields += self._pairs(point, scale) if seen else (unlabelled, unlabelled)
        return fields

    def for_image(self, size: Size, units: Units) -> tuple["Notation", Scale]:
        """With enough decimals for that image, and the scale that gives those units."""
        return self._replace(decimals=self._decimals(size, units)), scale_of(size, units)

    def box_fields(self, box: ArrayLike, size: Size, units: Units) -> list[str]:
        """The text of xc yc w h for a box in pixels, clipped so that rounding leaves its edges inside."""
        decimals = self._decimals(size, units)
        x1, y1, x2, y2 = clip(to_corners(np.asarray(box)), size).tolist()
        xc, w = _steps(x1, x2, size[0], units, decimals)
        yc, h = _steps(y1, y2, size[1], units, decimals)
        return [self._spelt(f"{Decimal(steps).scaleb(-decimals):f}") for steps in (xc, yc, w, h)]

    def point_fields(self, points: ArrayLike, size: Size, units: Units) -> list[str]:
        """The text of x y x y … for points in pixels."""
        notation, scale = self.for_image(size, units)
        return notation._pairs(np.ravel(points).tolist(), scale)

    def finer(self, size: Size, units: Units) -> "Notation":
        """With decimals for a hundredth of a pixel. In whole pixels, a small rotation would bend a box."""
        decimals = 2 + math.ceil(math.log10(max(scale_of(size, units))))
        return self if self.decimals >= decimals else self._replace(decimals=decimals, trimmed=True)

    def score_field(self, score: float) -> str:
        return self._spelt_score(min(max(score, 0.0), 1.0))

    def joined(self, fields: Sequence[str]) -> str:
        return self.quote + f"{self.quote}{self.separator}{self.quote}".join(fields) + self.quote

    def _decimals(self, size: Size, units: Units) -> int:
        decimals = min(self.decimals, _MOST_DECIMALS[units])
        if units is not Units.PIXELS:  # A tenth of a pixel.
            return max(decimals, math.ceil(math.log10(max(scale_of(size, units)) * 10)))
        return decimals

    def _spelt_score(self, score: float) -> str:
        return f"{score:.{self.score_decimals}f}".replace(".", self.point)

    def _pairs(self, numbers: Iterable[float], scale: Scale) -> list[str]:
        """From x y x y …."""
        spec = f".{self.decimals}f" if self.signed_zero else f"z.{self.decimals}f"
        texts = [format(number / side, spec) for number, side in zip(numbers, itertools.cycle(scale))]
        return list(map(self._spelt, texts)) if self.trimmed or self.point != "." else texts

    def _spelt(self, plain: str) -> str:
        whole, _, fraction = plain.partition(".")
        if self.trimmed:
            fraction = fraction.rstrip("0").ljust(min(self.fewest_decimals, len(fraction)), "0")
        if self.point == "," and len(fraction) == 3 and whole != "0":
            fraction += "0"  # "1,234" could be read as a thousand and more.
        return f"{whole}{self.point}{fraction}" if fraction else whole


def _decimals(field: str) -> int:
    mantissa, _, exponent = field.lower().replace(",", ".").partition("e")
    return max(len(mantissa.partition(".")[2]) - int(exponent[:6] or 0), 0)


def _steps(low: float, high: float, side: int, units: Units, decimals: int) -> tuple[int, int]:
    """Centre and length in whole steps of the last decimal, where edges can be compared exactly."""
    limit = 10**decimals * _IMAGE_SIDE.get(units, side)
    scale = limit / side
    centre, length = min(round((low + high) / 2 * scale), limit), round((high - low) * scale)
    if high > low and limit > 1:  # Rounding must not make a sliver vanish.
        centre, length = min(max(centre, 1), limit - 1), max(length, 1)
    return centre, min(length, 2 * centre, 2 * (limit - centre))
