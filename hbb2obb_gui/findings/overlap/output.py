"""A comparison as text, JSON and CSV."""

import json
from itertools import chain

from hbb2obb_gui.core.csv_text import csv_text
from hbb2obb_gui.findings.overlap.fields import BOX_FIELDS
from hbb2obb_gui.findings.overlap.measures import Overlap, corners_text, number_text

OVER_THE_EDGE = "A box reaches beyond the image. Shares of the image count only the part inside it."


def input_rows(comparison: Overlap) -> list[tuple[str, str]]:
    """What was given, as labels and texts."""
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


def figure_rows(comparison: Overlap) -> list[tuple[str, str]]:
    figures = comparison.scores() + comparison.measures()
    return [(figure.label, figure.text) for figure in figures if figure.value is not None]


def as_text(comparison: Overlap) -> str:
    tables = input_rows(comparison), figure_rows(comparison)
    width = max(len(label) for rows in tables for label, _ in rows)
    parts = ["\n".join(f"{label:{width}}  {text}" for label, text in rows) for rows in tables]
    parts.append(f"{comparison.result}\n{comparison.verdict}")
    if comparison.leaves_image:
        parts.append(OVER_THE_EDGE)
    return "\n\n".join(parts) + "\n"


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
