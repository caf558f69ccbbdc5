"""A vector drawing, as the subset of SVG that Qt reads too. The window, HTML and PDF all show these."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from hbb2obb_gui.core.words import printable

# From the Okabe–Ito palette, which colour-blind people can tell apart.
ORANGE, BLUE, SKY, GREEN, VERMILLION = "#e69f00", "#0072b2", "#56b4e9", "#009e73", "#d55e00"

Point = Sequence[float]


class Rect(NamedTuple):
    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    @property
    def middle(self) -> float:
        return self.top + self.height / 2


class Style:
    """The font and colours for a page, whose style sheet may set `color`. The window has its own."""

    family, size, line_height = "sans-serif", 11.0, 14.0
    text = muted = "currentColor"
    base, blue = "#ffffff", BLUE

    def width_of(self, text: str) -> float:
        """An estimate, since the reader's font isn't known."""
        return 0.62 * self.size * len(text)

    def elided(self, text: str, width: float) -> str:
        if self.width_of(text) <= width + 1:
            return text
        return text[: max(0, int(width / self.width_of("n")) - 1)] + "…"


class Drawing:
    """Coordinates are pixels from the top left. Keyword arguments are SVG's attributes, with `_` for `-`."""

    def __init__(self, width: float, height: float, style: Style | None = None, scrolled: float = 0) -> None:
        self.width, self.height, self.style = width, height, style or Style()
        self.scrolled = scrolled  # How much of a chart that is too tall lies above the top edge.
        self.targets: list[Rect] = []  # For each of a chart's marks, where a click chooses it.
        self._root = ElementTree.Element("svg")

    def add(self, tag: str, tooltip: str = "", **attributes: str | float) -> ElementTree.Element:
        element = ElementTree.SubElement(self._root, tag)
        for name, value in attributes.items():
            element.set(name.replace("_", "-"), value if isinstance(value, str) else f"{round(value, 2):g}")
        if tooltip:
            ElementTree.SubElement(element, "title").text = printable(tooltip)
        return element

    def rect(self, area: Rect, fill: str, tooltip: str = "", **more: str | float) -> None:
        if area.width > 0 and area.height > 0:
            left, top, width, height = area
            self.add("rect", tooltip, x=left, y=top, width=width, height=height, fill=fill, **more)

    def line(self, start: Point, end: Point, stroke: str, **more: str | float) -> None:
        self.add("line", "", x1=start[0], y1=start[1], x2=end[0], y2=end[1], stroke=stroke, **more)

    def polygon(self, points: Iterable[Point], fill: str = "none", **more: str | float) -> None:
        self.add("polygon", "", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in points), fill=fill, **more)

    def text(
        self,
        x: float,
        middle: float,
        text: str,
        colour: str,
        anchor: Literal["start", "middle", "end"] = "start",
    ) -> None:
        baseline = round(middle + 0.35 * self.style.size)
        self.add("text", x=x, y=baseline, fill=colour, text_anchor=anchor).text = printable(text)

    def svg(self, label: str = "") -> str:
        """`label` is for screen readers."""
        self._root.attrib = {
            "xmlns": "http://www.w3.org/2000/svg",
            "xmlns:xlink": "http://www.w3.org/1999/xlink",
            "role": "img",
            "aria-label": printable(label),
            "viewBox": f"0 0 {self.width:g} {self.height:g}",
            "font-family": self.style.family,
            "font-size": f"{self.style.size:g}",
            "color": "#3f4854",
        }
        return ElementTree.tostring(self._root, "unicode")
