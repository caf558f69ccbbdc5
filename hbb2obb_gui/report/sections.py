"""The report as people read it: the same headings and tables for text, HTML and PDF."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.findings.compare import NONE, Kind
from hbb2obb_gui.index.entries import FLAGGED
from hbb2obb_gui.ranking.reasons import chance
from hbb2obb_gui.report import records
from hbb2obb_gui.report.gathering import COUNTS, Report
from hbb2obb_gui.words import counted, span

Cell = str | int  # Whole numbers are counts, and stand to the right.
LISTED_ROWS = 1_000
MATRIX_CLASSES = 10
NOTHING_UNDECIDED = "No finding in an image is undecided."
_IN_FULL = "The JSON and CSV forms list them all."


class Section(NamedTuple):
    title: str
    note: str = ""
    head: Sequence[str] = ()
    rows: Sequence[Sequence[Cell]] = ()
    is_matrix: bool = False

    @property
    def count_columns(self) -> list[bool]:
        return [any(isinstance(cell, int) for cell in cells) for cells in zip(*self.rows, strict=True)]


class TopFinding(NamedTuple):
    number: int  # Among `Report.findings`.
    image: str
    kind: Kind
    subject: str  # Its class, and the detector's where that differs.
    priority: float
    chance: str
    reason: str


def shown(cell: Cell) -> str:
    """Control characters in a name are spelled out, so that they can't act on a terminal or hide text."""
    if isinstance(cell, int):
        return f"{cell:,}"
    return cell if cell.isprintable() else "".join(map(_visible, cell))


def title(report: Report) -> str:
    return shown(f"Label review of {report.dataset.root.name}")


def subtitle(report: Report) -> str:
    rules, parts = report.rules, [_minute(report.time)]
    if report.detector:
        parts += [f"against {report.detector}", f"confidence from {rules.conf:g}"]
        parts += [f"a match from IoU {rules.match_iou:g}"]
    return shown(", ".join(parts + ["judged by appearance"] * report.by_appearance))


def progress_line(report: Report) -> str:
    done = report.progress
    flagged = f" ({done['flagged']:,} flagged)" if done["flagged"] else ""
    return (
        f"{done['decided']:,} of {counted(done['findings'], 'finding')} decided, "
        f"{done['undecided']:,} undecided{flagged}. "
        f"{done['images_done']:,} of {counted(len(report.images), 'image')} done."
    )


def progress(report: Report) -> Section:
    rows: list[list[Cell]] = [
        [kind.replace("_", " ").capitalize(), found, found - waiting, waiting]
        for kind, (found, waiting) in report.kinds.items()
        if found
    ]
    left = f"The queue probably holds {span(*report.errors_left, 'error')}"
    left += ", apart from any among the fits." if report.kinds[Kind.FIT.key][1] else "."
    return Section(
        "Review progress",
        f"{progress_line(report)} {left}",
        ["Kind", "Findings", "Decided", "Undecided"],
        rows,
    )


def top_findings(report: Report, most: int) -> list[TopFinding]:
    label, top = report.dataset.names.label, []
    for number in np.flatnonzero(report.waiting)[:most].tolist():
        row = report.findings[number]
        subject = label(row["class_id"])
        reason = f"{report.ranker.claim(row['evidence'], row, label)}. {report.reason(number)}"
        if row["proposed_class"] not in (NONE, row["class_id"]):
            subject += f" → {label(row['proposed_class'])}"
        if row["verdict"] == FLAGGED:
            reason += f". Flagged: {note}" if (note := report.note(number)) else ". Flagged"
        image = report.images[row["image"]]
        top.append(
            TopFinding(number, image, Kind(row["kind"]), subject, float(row["priority"]), chance(row), reason)
        )
    return top


def classes_section(report: Report) -> Section:
    listed, label = list(records.classes(report)), report.dataset.names.label
    rows = [
        [label(each["class"]), *(each[name] for name in COUNTS), *_refinements(report, each)]
        for each in listed
    ]
    unchecked = [label(each["class"]) for each in listed if each["boxes"] and not each["detectable"]]
    note = f"Unchecked, as the detector has no such class: {', '.join(unchecked)}." if unchecked else ""
    return Section("Classes", note, ["Class", *_count_heads(report)], rows)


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
        return Section(heading, "Rows are the labels' classes, and columns the detector's.", head, rows, True)
    pairs = sorted(cells, key=lambda pair: (pair[0] == pair[1], NONE in pair, -cells[pair], pair))
    listed = ([name(a, "(no box)"), name(b, "(not detected)"), cells[a, b]] for a, b in pairs)
    note = "The matrix's cells that aren't 0, confusions first."
    return _listing(heading, note, ["Labelled", "Detected", "Count"], listed, len(pairs))


def images_section(report: Report) -> Section:
    order = np.argsort(-report.undecided_by_image, kind="stable")[:LISTED_ROWS]
    rows = (
        [
            each["image"],
            each["boxes"],
            *(each[name] if each["detected"] else "–" for name in COUNTS[1:]),
            *_refinements(report, each),
            each["undecided"],
        ]
        for each in records.images(report, order.tolist())
    )
    note = "Most undecided findings first."
    if report.progress["images_detected"] < len(report.images):
        note += " A dash means no predictions."
    return _listing("Images", note, ["Image", *_count_heads(report), "Undecided"], rows, len(report.images))


def changes_section(report: Report) -> Section:
    rows = []
    for change in report.changes:
        place = (change.image or "") + (f", line {change.line}" if change.line else "")
        what = change.action.replace("_", " ") + ("" if change.saved else ", not saved yet")
        act = change.description
        if change.step in ("undo", "redo") and not act.lower().startswith(change.step):
            act = f"{change.step.capitalize()}: {act}"
        rows.append([_minute(change.time, ":%S"), place, act, what, change.before or "", change.after or ""])
    note = f"{counted(len(rows), 'change')}, oldest first." if rows else "No label has been changed."
    return Section("Changes to the labels", note, ["Time", "Image", "Act", "Result", "Before", "After"], rows)


def problems_section(report: Report) -> Section:
    rows = ([each.file, str(each.line or ""), each.message] for each in report.problems)
    note = "" if report.problems else "None."
    return _listing("Problems in the data", note, ["File", "Line", "Problem"], rows, len(report.problems))


def _listing(title: str, note: str, head: list[str], rows: Iterable[Sequence[object]], total: int) -> Section:
    if total > LISTED_ROWS:
        note = f"{note} These are {LISTED_ROWS:,} of {total:,}. {_IN_FULL}".strip()
    listed = [[c if isinstance(c, int) else str(c) for c in row] for row in islice(rows, LISTED_ROWS)]
    return Section(title, note, head, listed)


def _further_kinds(report: Report) -> Iterator[Kind]:
    """The kinds that `merge_detections` doesn't count get a column where the dataset has any."""
    counted_there = (Kind.EXTRA, Kind.CONFLICT, Kind.MISSED)
    return (kind for kind in report.listed_kinds if kind not in counted_there and report.kinds[kind.key][0])


def _count_heads(report: Report) -> list[str]:
    return [*map(str.capitalize, COUNTS), *(kind.title for kind in _further_kinds(report))]


def _refinements(report: Report, record: records.Fields) -> list[int]:
    return [record["findings"][kind.key] for kind in _further_kinds(report)]


def _minute(moment: float, more: str = "") -> str:
    return datetime.fromtimestamp(moment).strftime(f"%Y-%m-%d %H:%M{more}")


def _visible(character: str) -> str:
    if character.isprintable() or character in "\u200c\u200d":  # Joiners are part of Persian and of emoji.
        return character
    return " " if character in "\t\xa0\u3000" else ascii(character)[1:-1]
