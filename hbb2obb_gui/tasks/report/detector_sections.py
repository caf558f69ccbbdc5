"""What the report says of the detector. Its counts are those of the window's legend."""

from collections import Counter

import numpy as np

from hbb2obb_gui.core.words import naming
from hbb2obb_gui.findings.compare import NONE, Kind
from hbb2obb_gui.review.index.entries import BINS, EDGES
from hbb2obb_gui.review.index.table import Rows
from hbb2obb_gui.tasks.report import figures, records
from hbb2obb_gui.tasks.report.gathering import Report
from hbb2obb_gui.tasks.report.sections import Cell, Section, listing

MATRIX_CLASSES = 10


def meaning_of(kind: Kind, other: str, class_name: str = "") -> str:
    """What missed or extra means. Both are the detector's view, and annotators read them backwards."""
    if kind is Kind.MISSED:
        seen = f"nothing in this {class_name} box" if class_name else "nothing in a box that was drawn"
    else:
        seen = f"this {class_name}, which has no box" if class_name else "an object that has no box"
    return f"{naming(other, 'the detector')} sees {seen}"


def classes_section(report: Report) -> Section:
    listed, label, rules = list(records.classes(report)), report.dataset.names.label, report.rules
    kinds, rows = _legend(report)
    counts = Counter(zip(rows["class_id"].tolist(), rows["kind"].tolist(), strict=True))
    table = [
        [
            each["boxes"],
            report.tally.agreeing[each["class"]],
            *(counts[each["class"], kind] for kind in kinds),
        ]
        for each in listed
    ]
    names = [*(label(each["class"]) for each in listed), "All"]
    note = "No detector was used."
    if report.detector:
        note = (
            f"The labels as they are now, against {report.detector}, from confidence {rules.conf:g} and IoU "
            f"{rules.match_iou:g}. {_meanings(report)}"
        )
    if unchecked := [label(each["class"]) for each in listed if each["boxes"] and not each["detectable"]]:
        note += f" Unchecked, as the detector has no such class: {', '.join(unchecked)}."
    cells = [
        [name, *row]
        for name, row in zip(names, [*table, list(map(sum, zip(*table, strict=True)))], strict=True)
    ]
    return Section(
        "The detector",
        note,
        ["Class", "Boxes", "Matched", *(kind.title for kind in kinds)],
        cells * bool(table),
        starts_page=True,
    )


def histograms_section(report: Report) -> Section:
    tally = report.tally
    series = (tally.iou, tally.matched_confidence, tally.extra_confidence)
    rows: list[list[Cell]] = []
    for step in range(BINS):
        if rows or any(counts[step] for counts in series):
            rows.append(
                [f"{EDGES[step]:.2f}-{EDGES[step + 1]:.2f}", *(int(counts[step]) for counts in series)]
            )
    plots = figures.plots(tally) if rows else {}
    return Section(
        "Histograms", "" if rows else "There is nothing to compare.", ["Range", *plots], rows, plots=plots
    )


def confusion_section(report: Report) -> Section:
    cells, heading = report.tally.confusion, "Class confusion"
    ids = sorted({class_id for pair in cells for class_id in pair} - {NONE})

    def name(class_id: int, nothing: str) -> str:
        return nothing if class_id == NONE else report.dataset.names.label(class_id)

    if not ids:
        return Section(heading, "There is nothing to compare.")
    if len(ids) <= MATRIX_CLASSES:
        ids.append(NONE)
        head = ["", *(name(detected, "(not detected)") for detected in ids)]
        rows: list[list[Cell]] = [[name(row, "(no box)"), *(cells[row, col] for col in ids)] for row in ids]
        rows[-1][-1] = ""
        return Section(
            heading,
            "Rows are the labels' classes, and columns the detector's. The sums differ from those above, "
            "since they count every detection, also second ones of an object, and the images left out.",
            head,
            rows,
            is_matrix=True,
        )
    pairs = sorted(cells, key=lambda pair: (pair[0] == pair[1], NONE in pair, -cells[pair], pair))
    listed = ([name(a, "(no box)"), name(b, "(not detected)"), cells[a, b]] for a, b in pairs)
    note = "The matrix's cells that aren't 0, confusions first."
    return listing(heading, note, ["Labelled", "Detected", "Count"], listed, len(pairs))


def images_section(report: Report) -> Section:
    (kinds, found), summaries = _legend(report), report.summaries
    counts = Counter(zip(found["image"].tolist(), found["kind"].tolist(), strict=True))
    rows = (
        [
            report.images[at],
            int(summaries["boxes"][at]),
            int(summaries["agreeing"][at]) if summaries["detected"][at] else "–",
            *(counts[at, kind] for kind in kinds),
            int(summaries["undecided"][at]),
        ]
        for at in np.argsort(-summaries["undecided"], kind="stable").tolist()
    )
    note = f"Most to decide first. {_meanings(report)} “To decide” leaves out weak and flagged findings."
    note += " A dash means no predictions." * (not summaries["detected"].all())
    head = ["Image", "Boxes", "Matched", *(kind.title for kind in kinds), "To decide"]
    return listing("Images", note, head, rows, len(report.images))


def _meanings(report: Report) -> str:
    kinds = Kind.MISSED, Kind.EXTRA
    return " ".join(f"{kind.title}: {meaning_of(kind, report.rules.other)}." for kind in kinds)


def _legend(report: Report) -> tuple[list[Kind], Rows]:
    """The kinds that get a column, and the findings that count."""
    rows = report.findings[~report.findings["weak"] & ~report.findings["fixed"]]
    usual = [Kind.MISSED, Kind.EXTRA, Kind.CONFLICT]
    return [*usual, *(Kind(each) for each in np.unique(rows["kind"]).tolist() if each not in usual)], rows
