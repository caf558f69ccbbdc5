"""The overlap of two boxes: its two charts, its content for people, and its JSON and CSV."""

import json
from collections.abc import Callable
from itertools import chain

import numpy as np

from hbb2obb_gui.core.charts import LegendEntry, draw_bar, draw_legend
from hbb2obb_gui.core.drawing import GREEN, ORANGE, VERMILLION, Drawing, Rect
from hbb2obb_gui.findings.overlap.fields import BOX_FIELDS
from hbb2obb_gui.findings.overlap.measures import Overlap, corners_text, number_text
from hbb2obb_gui.tasks.report.rendering import csv_text
from hbb2obb_gui.tasks.report.sections import Content, Section

OVER_THE_EDGE = "A box reaches beyond the image. Shares of the image count only the part inside it."
_DEFINITIONS = (
    "IoU is intersection ÷ union. GIoU is IoU less the share of the smallest enclosing box that neither box "
    "covers. Dice is twice the intersection ÷ the sum of the two areas. The mark on the IoU bar is the "
    "threshold. Corners are x1, y1, x2, y2 from the top left."
)


def described(comparison: Overlap, *, pictures: bool = True) -> Content:
    def plot(draw: Callable[[Drawing, Overlap], None], height: int) -> dict[str, str]:
        drawing = Drawing(540, height)
        draw(drawing, comparison)
        return {"": drawing.svg()}

    verdict = f"{comparison.verdict} {OVER_THE_EDGE}" if comparison.leaves_image else comparison.verdict
    result = Section(comparison.result, verdict)
    figures = comparison.scores() + comparison.measures()
    tables = [
        Section("Input", rows=_input_rows(comparison)),
        Section("Figures", rows=[(each.label, each.text) for each in figures if each.value is not None]),
    ]
    if not pictures:
        return Content("Overlap of two boxes", [*tables, result])
    scores = Section("Scores", _DEFINITIONS, plots=plot(draw_scores, 70))
    return Content("Overlap of two boxes", [result._replace(plots=plot(draw_boxes, 190)), scores, *tables])


def draw_boxes(drawing: Drawing, comparison: Overlap) -> None:
    """The boxes fill the drawing, since a car in a 4K frame would otherwise be a dot."""
    import cv2

    pair, style, line = comparison.pair, drawing.style, drawing.style.line_height
    frame = Rect(0.5, 0.5, drawing.width - 1, drawing.height - 1)
    drawing.rect(frame, style.base, rx=5, stroke=style.text, stroke_opacity=0.2)

    outlines = np.array(pair.outlines, dtype=np.float64)
    low, high = outlines.min(axis=(0, 1)), outlines.max(axis=(0, 1))
    room = np.array([drawing.width - 24, drawing.height - line - 28])
    scale = (room / np.where(high > low, high - low, 1)).min()
    predicted, truth = ((outlines - (low + high) / 2) * scale + 12 + room / 2).astype(np.float32)
    shared_area, shared = cv2.intersectConvexConvex(predicted, truth)
    if shared_area > 0:
        drawing.polygon(shared.reshape(-1, 2).tolist(), GREEN, fill_opacity=0.43)

    entries = [
        LegendEntry(pair.titles[0], {"stroke": ORANGE, "stroke_width": 2, "stroke_dasharray": "8 4"}),
        LegendEntry(pair.titles[1], {"stroke": style.blue, "stroke_width": 2}),
    ]
    drawing.line(predicted.mean(axis=0).tolist(), truth.mean(axis=0).tolist(), style.text)
    for points, (_, stroke) in ((truth, entries[1]), (predicted, entries[0])):
        x, y = points.mean(axis=0).tolist()
        drawing.polygon(points.tolist(), stroke["stroke"], fill_opacity=0.14, **stroke)
        drawing.add("circle", cx=x, cy=y, r=3, fill=stroke["stroke"], stroke=style.text)
    if drawing.width >= 18 * line:
        entries.append(LegendEntry("Overlap", {"stroke": GREEN, "stroke_width": 9, "stroke_opacity": 0.43}))
    draw_legend(drawing, Rect(10, drawing.height - line - 5, drawing.width - 20, line), entries, style.text)


def draw_scores(drawing: Drawing, comparison: Overlap) -> None:
    """One bar a score, with the threshold marked on IoU's. The axis starts at −1 when GIoU is negative."""
    style, scores = drawing.style, comparison.scores()
    step = drawing.height / (len(scores) + 0.8)
    left, right = style.width_of("GIoU") + 12, drawing.width - style.width_of("-0.000") - 10
    low = -1 if comparison.giou < 0 else 0

    def x_of(value: float) -> float:
        return left + (value - low) / (1 - low) * (right - left)

    outcome = GREEN if comparison.passed else VERMILLION
    for index, score in enumerate(scores):
        row = Rect(0, index * step, drawing.width, step)
        bar = x_of(0), x_of(score.value or 0), style.blue if index else outcome
        draw_bar(drawing, row, (left, right), [bar], score.label, f"{score.value:z.3f}")
    axis = len(scores) * step
    drawing.line((x_of(0), 2), (x_of(0), axis), style.muted)
    for tick in (low, (low + 1) / 2, 1):
        drawing.text(x_of(tick), axis + style.line_height / 2, f"{tick:g}", style.muted, "middle")
    threshold = x_of(comparison.pair.threshold)
    drawing.line((threshold, 2), (threshold, step - 2), style.text, stroke_width=2)


def _input_rows(comparison: Overlap) -> list[tuple[str, str]]:
    pair = comparison.pair
    corners = [chain(*points) for points in pair.oriented] if pair.oriented else (pair.predicted, pair.truth)
    rows = [
        ("Class", pair.class_name),
        ("Confidence", "" if pair.confidence is None else number_text(pair.confidence, 4)),
        (f"{pair.titles[0]}, corners", corners_text(corners[0])),
        (f"{pair.titles[1]}, corners", corners_text(corners[1])),
        ("Image size", "{} x {} px".format(*pair.image_size) if pair.image_size else ""),
        ("Threshold", f"{pair.threshold:g}"),
    ]
    return [(label, text) for label, text in rows if text]


def as_json(comparison: Overlap) -> str:
    pair = comparison.pair
    boxes = {"predicted": pair.predicted, "truth": pair.truth, "image_size": pair.image_size}
    return json.dumps(_results(comparison) | boxes, indent=2) + "\n"


def as_csv(comparison: Overlap) -> str:
    """A header and one row, so that several comparisons stack into one sheet."""
    pair = comparison.pair
    record = _results(comparison)
    for name, box in (("predicted", pair.predicted), ("truth", pair.truth)):
        record |= {f"{name}_{field}": value for field, value in zip(BOX_FIELDS["xyxy"], box, strict=True)}
    record["image_width"], record["image_height"] = pair.image_size or (None, None)
    for name, points in zip(("predicted", "truth"), pair.oriented or (), strict=False):
        record[f"{name}_points"] = corners_text(chain(*points))
    return csv_text([record.keys(), record.values()])


def _results(comparison: Overlap) -> dict[str, object]:
    pair = comparison.pair
    return {
        **{figure.key: figure.value for figure in comparison.scores() + comparison.measures()},
        "threshold": pair.threshold,
        "passed": comparison.passed,
        "verdict": comparison.verdict,
        "class": pair.class_name or None,
        "confidence": pair.confidence,
    }
