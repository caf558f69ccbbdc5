"""Plots and crops as SVG, in the subset that Qt draws too. A style sheet may recolour the axes."""

import base64
from collections.abc import Sequence
from typing import NamedTuple

from hbb2obb_gui.core.boxes import Box
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Indices
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.images import Image, read_image
from hbb2obb_gui.findings.colours import LOOKS
from hbb2obb_gui.findings.compare import Kind
from hbb2obb_gui.findings.crops import Window, cut, window_around
from hbb2obb_gui.review.index.entries import BINS
from hbb2obb_gui.tasks.report.tally import Tally

CROP_SIDE = 150
PLOT_SIZE = (320, 190)
_CROP_PIXELS = 2 * CROP_SIDE
_LEFT, _TOP, _RIGHT, _BOTTOM = 44, 8, 310, 168
_INK, _GRID = 'class="ink" fill="#5d6775"', 'class="grid" stroke="#d3d7de"'


def plots(tally: Tally) -> dict[str, str]:
    """By caption."""
    series = {
        "IoU of the matches": (tally.iou, "#0072b2"),
        "Confidence of the matches": (tally.matched_confidence, LOOKS[Kind.MATCHED][0]),
        "Confidence, with no box": (tally.extra_confidence, LOOKS[Kind.EXTRA][0]),
    }
    return {caption: _histogram(caption, counts, colour) for caption, (counts, colour) in series.items()}


class Crop(NamedTuple):
    image: str
    around: Sequence[Box]  # All that has to be in sight.
    box: Box | None
    kind: Kind  # Gives the box its look.
    thin: Box | None = None


def crops(dataset: Dataset, wanted: Sequence[Crop], progress: Progress) -> list[str]:
    figures = dict[int, str]()
    for image in dict.fromkeys(each.image for each in wanted):
        places = [at for at, each in enumerate(wanted) if each.image == image]
        progress("Cutting crops", len(figures), len(wanted))
        try:
            pixels = read_image(dataset.image_path(image))
        except InputError:
            notice = f'<text x="75" y="78" text-anchor="middle" {_INK}>Unreadable image</text>'
            figures |= dict.fromkeys(places, _svg((CROP_SIDE, CROP_SIDE), "No crop", notice))
        else:
            figures |= {at: _crop(pixels, wanted[at]) for at in places}
    return [figures[at] for at in range(len(wanted))]


def _crop(pixels: Image, crop: Crop) -> str:
    import cv2

    window = window_around([each.bounds for each in crop.around], (pixels.shape[1], pixels.shape[0]))
    jpeg = cv2.imencode(".jpg", cut(pixels, window, _CROP_PIXELS), [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
    link = f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
    body = f'<image width="{CROP_SIDE}" height="{CROP_SIDE}" xlink:href="{link}"/>'
    if crop.thin:
        body += _outline(window, crop.thin, "#ffffff", 1.5, ())
    if crop.box:
        colour, dashes = LOOKS[crop.kind]
        body += _outline(window, crop.box, colour, 2.5, dashes)
    return _svg((CROP_SIDE, CROP_SIDE), "A crop of the image", body)


def _outline(window: Window, box: Box, colour: str, width: float, dashes: Sequence[float]) -> str:
    points = window.place((box.border or box.frame.outline).points, CROP_SIDE)
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    shape = f'<polygon points="{path}" fill="none" stroke-linejoin="round"'
    pattern = " ".join(f"{dash * width:g}" for dash in dashes) or "none"
    return (  # A dark line under the coloured one keeps that clear on pale images.
        f'{shape} stroke="#000000" stroke-opacity="0.8" stroke-width="{width + 1}"/>'
        f'{shape} stroke="{colour}" stroke-width="{width}" stroke-dasharray="{pattern}"/>'
    )


def _histogram(caption: str, counts: Indices, colour: str) -> str:
    step = _round_step(int(counts.max()))
    steps = max(1, -(-int(counts.max()) // step))
    unit, bar = (_BOTTOM - _TOP) / (step * steps), (_RIGHT - _LEFT) / BINS
    parts = []
    for value in range(0, step * steps + 1, step):
        y, label = _BOTTOM - value * unit, f"{value // 1000:,}k" if value and step >= 10_000 else f"{value:,}"
        parts.append(f'<line x1="{_LEFT}" x2="{_RIGHT}" y1="{y:.1f}" y2="{y:.1f}" {_GRID}/>')
        parts.append(f'<text x="{_LEFT - 5}" y="{y + 4:.1f}" text-anchor="end" {_INK}>{label}</text>')
    for at in range(0, BINS + 1, BINS // 4):
        place = f'x="{_LEFT + at * bar:.1f}" y="{_BOTTOM + 16}"'
        parts.append(f'<text {place} text-anchor="middle" {_INK}>{at / BINS:g}</text>')
    for at, count in enumerate(counts.tolist()):
        if count:
            height = max(1, count * unit)
            parts.append(
                f'<rect x="{_LEFT + at * bar + 0.5:.1f}" y="{_BOTTOM - height:.1f}" width="{bar - 1:.1f}" '
                f'height="{height:.1f}" fill="{colour}">'
                f"<title>{at / BINS:.2f} to {(at + 1) / BINS:.2f}: {count:,}</title></rect>"
            )
    return _svg(PLOT_SIZE, f"Histogram: {caption}", "".join(parts))


def _round_step(highest: int) -> int:
    """1, 2 or 5 times a power of ten, of which five reach `highest`."""
    return next(int(s * 10**power) for power in range(19) for s in (1, 2, 5) if 5 * s * 10**power >= highest)


def _svg(size: tuple[int, int], label: str, body: str) -> str:
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" role="img" '
        f'aria-label="{label}" viewBox="0 0 {size[0]} {size[1]}" font-family="sans-serif" font-size="11">'
        f"{body}</svg>"
    )
