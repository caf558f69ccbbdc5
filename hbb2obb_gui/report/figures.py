"""Plots and crops as SVG, in the subset that Qt draws too. A style sheet may recolour the axes."""

import base64
from collections import defaultdict
from collections.abc import Sequence

from hbb2obb_gui.boxes import Box
from hbb2obb_gui.dataset.images import Image, read_image
from hbb2obb_gui.errors import InputError
from hbb2obb_gui.findings.colours import LOOKS
from hbb2obb_gui.findings.compare import Kind
from hbb2obb_gui.findings.crops import Window, cut, window_around
from hbb2obb_gui.geometry import Indices
from hbb2obb_gui.index.entries import BINS
from hbb2obb_gui.index.table import Rows
from hbb2obb_gui.progress import Progress
from hbb2obb_gui.report.gathering import Report
from hbb2obb_gui.report.sections import TopFinding

CROP_SIDE = 150
PLOT_SIZE = (320, 190)
CROP_KEY = "The dashed box is the finding, and a thin white one the detector's."
_CROP_PIXELS = 2 * CROP_SIDE
_LEFT, _TOP, _RIGHT, _BOTTOM = 44, 8, 310, 168
_INK, _GRID = 'class="ink" fill="#5d6775"', 'class="grid" stroke="#d3d7de"'


def plots(report: Report) -> dict[str, str]:
    """By caption."""
    tally = report.tally
    series = {
        "IoU of the matches": (tally.iou, "#0072b2"),
        "Confidence of the matches": (tally.matched_confidence, LOOKS[Kind.MATCHED][0]),
        "Confidence of the extras": (tally.extra_confidence, LOOKS[Kind.EXTRA][0]),
    }
    return {caption: _histogram(caption, counts, colour) for caption, (counts, colour) in series.items()}


def crops(report: Report, top: Sequence[TopFinding], progress: Progress) -> list[str]:
    by_image, figures = defaultdict(list), dict[int, str]()
    for finding in top:
        by_image[finding.image].append(finding.number)
    for image, numbers in by_image.items():
        progress("Cutting crops", len(figures), len(top))
        try:
            pixels = read_image(report.dataset.image_path(image))
        except InputError:
            notice = f'<text x="75" y="78" text-anchor="middle" {_INK}>Unreadable image</text>'
            figures |= dict.fromkeys(numbers, _svg((CROP_SIDE, CROP_SIDE), "No crop", notice))
        else:
            figures |= {
                number: _crop(pixels, report.findings[number], *report.drawn[number]) for number in numbers
            }
    return [figures[finding.number] for finding in top]


def _crop(pixels: Image, row: Rows, subject: Box, proposal: Box | None) -> str:
    import cv2

    window = window_around([row["box"], row["proposed_box"]], (pixels.shape[1], pixels.shape[0]))
    jpeg = cv2.imencode(".jpg", cut(pixels, window, _CROP_PIXELS), [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
    link = f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
    body = f'<image width="{CROP_SIDE}" height="{CROP_SIDE}" xlink:href="{link}"/>'
    if proposal:
        body += _outline(window, proposal, "#ffffff", 1, ())
    colour, dashes = LOOKS[int(row["kind"])]
    body += _outline(window, subject, colour, 2, dashes)
    return _svg((CROP_SIDE, CROP_SIDE), f"Crop of the finding: {Kind(int(row['kind'])).title}", body)


def _outline(window: Window, box: Box, colour: str, width: float, dashes: Sequence[float]) -> str:
    points = window.place((box.border or box.frame.outline).points, CROP_SIDE)
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    shape = f'<polygon points="{path}" fill="none" stroke-linejoin="round"'
    pattern = " ".join(f"{dash * width:g}" for dash in dashes) or "none"
    return (
        f'{shape} stroke="#000000" stroke-opacity="0.4" stroke-width="{width + 1.5}"/>'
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
