"""Bar charts, histograms and heat maps. Each draws its marks, and notes where a click chooses each one."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from hbb2obb_gui.core.drawing import Drawing, Rect

SHORTEST_BAR = 3  # In pixels, so that one box shows beside a million.


class Mark(NamedTuple):
    """A bar or a cell."""

    value: int
    text: str  # Its tooltip.
    label: str = ""  # A bar's name, or the lower edge of a histogram's bin.
    parts: Sequence[tuple[int, str]] = ()  # A stacked bar's counts and colours.
    subject: Any = None  # What choosing it leads to.


class LegendEntry(NamedTuple):
    text: str
    stroke: Mapping[str, Any]  # The SVG attributes of its sample line.


def draw_bars(drawing: Drawing, marks: Sequence[Mark]) -> None:
    """One row for each mark. There may be thousands, so only those in sight are drawn."""
    style, highest = drawing.style, _highest(marks)
    left = min(0.4 * drawing.width, max(style.width_of(each.label) for each in marks) + 14)
    right = drawing.width - style.width_of(f"{highest:,}") - 14
    height = style.line_height + 6
    for place, mark in enumerate(marks):
        row = Rect(0, place * height - drawing.scrolled, drawing.width, height)
        drawing.targets.append(row)
        if row.bottom < 0 or row.top > drawing.height:
            continue
        scale = (right - left - SHORTEST_BAR * (len(mark.parts) - 1)) / highest
        spans, start = [], left
        for count, colour in mark.parts:
            if count:
                end = start + max(SHORTEST_BAR, count * scale)
                spans.append((start, end, colour))
                start = end
        inside = row._replace(left=4, width=row.width - 8)
        draw_bar(drawing, inside, (left, right), spans, mark.label, f"{mark.value:,}")


def draw_bar(
    drawing: Drawing,
    row: Rect,
    track: tuple[float, float],
    spans: Iterable[tuple[float, float, str]],
    label: str,
    figure: str,
) -> None:
    """A label, coloured spans on a faint track, and a figure. The track's and spans' ends are x in pixels."""
    style, top, height = drawing.style, row.top + 0.2 * row.height, 0.6 * row.height
    drawing.rect(Rect(track[0], top, track[1] - track[0], height), style.text, fill_opacity=0.11)
    for start, end, colour in spans:
        drawing.rect(Rect(min(start, end), top, abs(end - start), height), colour)
    drawing.text(row.left, row.middle, style.elided(label, track[0] - row.left - 4), style.text)
    drawing.text(row.right, row.middle, figure, style.text, "end")


def draw_histogram(
    drawing: Drawing, marks: Sequence[Mark], axis: str = "", colour: str = "", last_edge: str = ""
) -> None:
    style, highest = drawing.style, _highest(marks)
    step = _round_step(highest)
    top = step * math.ceil(highest / step)
    y_ticks = {1 - count / top: _count_text(count, step) for count in range(0, top + 1, step)}
    plot = _plot_area(drawing, y_ticks.values(), has_foot=bool(axis))
    width = plot.width / len(marks)
    labels = [*(each.label for each in marks), last_edge]
    every = 1 if "" in labels[:-1] else int((max(map(style.width_of, labels)) + 8) / width) + 1
    x_ticks = {place / len(marks): labels[place] for place in range(0, len(labels), every) if labels[place]}
    for share in y_ticks:
        y = int(plot.top + share * plot.height) + 0.5
        drawing.line((plot.left, y), (plot.right, y), style.muted, stroke_opacity=0.25)
    for place, mark in enumerate(marks):
        left = plot.left + place * width
        drawing.targets.append(Rect(left, plot.top, width, plot.height))
        height = max(SHORTEST_BAR, plot.height * mark.value / top) if mark.value else 0
        drawing.rect(
            Rect(left + 0.5, plot.bottom - height, width - 1, height), colour or style.blue, mark.text
        )
    _draw_ticks(drawing, plot, x_ticks, y_ticks)
    if axis:
        drawing.text(drawing.width / 2, _foot(drawing).middle, axis, style.muted, "middle")


def draw_heat_map(drawing: Drawing, marks: Sequence[Mark]) -> None:
    """The marks are a square grid over an image, row by row."""
    style, highest, across = drawing.style, _highest(marks), math.isqrt(len(marks))
    y_ticks = {0: "top", 0.5: "50%", 1: "bottom"}
    plot = _plot_area(drawing, y_ticks.values(), has_foot=True)
    width, height = plot.width / across, plot.height / across

    def opacity(count: int) -> float:
        return 0.22 + 0.78 * count / highest

    for place, mark in enumerate(marks):
        row, column = divmod(place, across)
        left, top = plot.left + column * width, plot.top + row * height
        drawing.targets.append(Rect(left, top, width, height))
        if mark.value:
            cell = Rect(left + 0.5, top + 0.5, width - 1, height - 1)
            drawing.rect(cell, style.blue, mark.text, fill_opacity=opacity(mark.value))
    drawing.rect(
        Rect(*(int(each) for each in plot)), "none", stroke=style.muted, transform="translate(.5 .5)"
    )
    _draw_ticks(drawing, plot, {0: "left", 0.5: "50%", 1: "right"}, y_ticks)
    legend = [
        LegendEntry(f"{count:,}", {"stroke": style.blue, "stroke_opacity": opacity(count), "stroke_width": 9})
        for count in sorted({1, math.ceil(highest / 2), highest})
    ]
    draw_legend(drawing, _foot(drawing), legend, style.muted)


def draw_legend(drawing: Drawing, row: Rect, entries: Sequence[LegendEntry], colour: str) -> None:
    """Centred in the row. Where there is too little room, every text is shortened."""
    style, sample, gap = drawing.style, 24, 12
    room = row.width - len(entries) * (sample + gap) + gap
    widths = [style.width_of(each.text) + 1 for each in entries]
    squeeze = min(1, room / sum(widths))
    x = row.left + (room - sum(widths) * squeeze) / 2
    for entry, width in zip(entries, widths, strict=True):
        drawing.line((x, row.middle), (x + sample - 4, row.middle), **entry.stroke)
        drawing.text(x + sample, row.middle, style.elided(entry.text, width * squeeze), colour)
        x += sample + width * squeeze + gap


def _highest(marks: Sequence[Mark]) -> int:
    return max(1, *(each.value for each in marks))


def _round_step(highest: int) -> int:
    """1, 2 or 5 times a power of ten, of which five reach `highest`."""
    steps = (digit * 10**power for power in range(19) for digit in (1, 2, 5))
    return int(next(step for step in steps if 5 * step >= highest))


def _count_text(count: int, step: int) -> str:
    return f"{count // 1000:,}k" if count and step >= 10_000 else f"{count:,}"


def _plot_area(drawing: Drawing, y_labels: Iterable[str], has_foot: bool) -> Rect:
    """What the two axes leave, and perhaps a line of text under them."""
    line = drawing.style.line_height
    left = max(map(drawing.style.width_of, y_labels)) + 9
    margins = (2.7 if has_foot else 1.8) * line
    return Rect(left, line / 2, max(1, drawing.width - left - line), max(1, drawing.height - margins))


def _foot(drawing: Drawing) -> Rect:
    line = drawing.style.line_height
    return Rect(0, drawing.height - line, drawing.width, line)


def _draw_ticks(drawing: Drawing, plot: Rect, across: Mapping[float, str], down: Mapping[float, str]) -> None:
    """The keys are shares of the plot's width and height."""
    style = drawing.style
    for share, text in across.items():
        x = int(plot.left + share * plot.width) + 0.5
        drawing.line((x, plot.bottom), (x, plot.bottom + 3), style.muted)
        drawing.text(x, plot.bottom + 3 + style.line_height / 2, text, style.muted, "middle")
    for share, text in down.items():
        drawing.text(plot.left - 5, plot.top + share * plot.height, text, style.muted, "end")
