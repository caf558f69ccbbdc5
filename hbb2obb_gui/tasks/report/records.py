"""The report as JSON, whose records are made as they are asked for. docs/commands.md has their fields."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np

from hbb2obb_gui import __version__
from hbb2obb_gui.core.boxes import rounded
from hbb2obb_gui.core.messages import as_flag, with_flags
from hbb2obb_gui.findings.compare import NONE
from hbb2obb_gui.findings.kinds import BY_CODE, ORPHAN
from hbb2obb_gui.review.index.entries import EDGES, VERDICTS
from hbb2obb_gui.review.open_documents import UNKNOWN_SIZE
from hbb2obb_gui.store.records import Verdict
from hbb2obb_gui.tasks.report.gathering import COUNTS, Report

Fields = dict[str, Any]
SCHEMA = 1
_ROWS_AT_ONCE = 5_000


def timestamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).astimezone().isoformat(timespec="seconds")


def about(report: Report) -> Fields:
    return {
        "version": __version__,
        "time": timestamp(report.time),
        "dataset": report.dataset.root.name,
        "detector": report.detector,
        "conf": report.rules.conf,
        "merge_iou": report.rules.match_iou,
    }


def images(report: Report) -> Iterator[Fields]:
    fields = ["width", "height", *COUNTS, "detected", "checked"]
    table, keys = report.summaries[fields], [kind.key for kind in report.listed_kinds]
    for number in range(len(table)):
        record = {"image": report.images[number]} | dict(zip(fields, table[number].item(), strict=True))
        if (record["width"], record["height"]) == UNKNOWN_SIZE and not report.summaries["readable"][number]:
            record |= {"width": None, "height": None}
        left_out = report.work.left_out.get(report.images[number])
        yield record | {
            "undecided": int(report.undecided_by_image[number]),
            "findings": dict(zip(keys, report.kinds_by_image[number].tolist(), strict=True)),
            "left_out": left_out.reason if left_out else None,
        }


def classes(report: Report) -> Iterator[Fields]:
    counts, names, detectable = report.tally.class_counts(), report.dataset.names, report.rules.detectable
    for class_id in sorted({*counts, *names.by_id, *(class_id for class_id, _ in report.kinds_by_class)}):
        yield {
            "class": class_id,
            "name": names.by_id.get(class_id),
            **{name: counts.get(class_id, Counter())[name] for name in COUNTS},
            "detectable": detectable is None or class_id in detectable,
            "findings": {kind.key: report.kinds_by_class[class_id, kind] for kind in report.listed_kinds},
        }


def findings(report: Report) -> Iterator[Fields]:
    """By falling priority. A label file with no image is certainly wrong, so those come first."""
    for file, dismissed in report.orphans.items():
        yield {
            "image": None,
            "kind": ORPHAN.key,
            "box": None,
            "class": None,
            "confidence": None,
            "priority": 1.0,
            "decision": Verdict.REJECT.value if dismissed else None,
            "detected_class": None,
            "detected_box": None,
            "weak": False,
            "note": None,
            "file": file,
            "fixed": False,
        }
    for start in range(0, len(report.findings), _ROWS_AT_ONCE):
        rows = report.findings[start : start + _ROWS_AT_ONCE]
        columns = [rows[name].tolist() for name in ("image", "kind", "class_id", "suggested_class")]
        columns += [rows[name].tolist() for name in ("verdict", "weak", "fixed")]
        columns += [rows[name].astype(np.float64).round(2).tolist() for name in ("box", "suggested_box")]
        columns += [rows[name].astype(np.float64).round(4).tolist() for name in ("confidence", "priority")]
        for number, values in enumerate(zip(*columns, strict=True), start):
            (
                image,
                kind,
                class_id,
                suggested,
                verdict,
                weak,
                fixed,
                box,
                suggested_box,
                confidence,
                priority,
            ) = values
            yield {
                "image": report.images[image],
                "kind": BY_CODE[kind].key,
                "box": box,
                "class": class_id,
                "confidence": None if math.isnan(confidence) else confidence,
                "priority": priority,
                "decision": VERDICTS[verdict],
                "detected_class": None if suggested == NONE else suggested,
                "detected_box": None if suggested == NONE else suggested_box,
                "weak": weak,
                "note": report.flags[number].note or None if number in report.flags else None,
                "file": None,
                "fixed": fixed,
            }


def confusion(report: Report) -> Iterator[Fields]:
    for (labelled, detected), count in sorted(report.tally.confusion.items()):
        yield {
            "class": None if labelled == NONE else labelled,
            "detected_class": None if detected == NONE else detected,
            "count": count,
        }


def histograms(report: Report) -> Iterator[Fields]:
    tally = report.tally
    columns = (EDGES[:-1], EDGES[1:], tally.iou, tally.matched_confidence, tally.extra_confidence)
    for values in zip(*(column.tolist() for column in columns), strict=True):
        yield dict(zip(("from", "to", "iou", "matched_confidence", "extra_confidence"), values, strict=True))


def changes(report: Report) -> Iterator[Fields]:
    for change in report.changes:
        yield {
            "time": timestamp(change.time),
            "image": change.image,
            "line": change.line,
            "action": change.action,
            "before": change.before,
            "after": change.after,
            "step": change.step,
            "description": change.description,
            "saved": change.saved,
            "annotator": change.annotator or None,
        }


def annotators(report: Report) -> Iterator[Fields]:
    for name in sorted(report.work.images):
        yield {"name": name} | report.work.counts(name)


def agreement(report: Report) -> Fields:
    def figures(counts: Counter[str]) -> Fields:
        share = round(counts["agreed"] / counts["objects"], 4) if counts["objects"] else None
        return {name: counts[name] for name in ("images", "objects", "agreed")} | {"share": share}

    by_pair = report.work.agreement
    pairs = [{"names": list(names)} | figures(by_pair[names]) for names in sorted(by_pair)]
    return figures(sum(by_pair.values(), Counter())) | {"images": report.work.shared_images, "pairs": pairs}


def team_figures(report: Report) -> dict[str, Fields | None]:
    return {
        "work": report.work.counts(),
        "agreement": agreement(report),
        "audit": report.audit._asdict() if report.audit else None,
    }


def flags(report: Report) -> Iterator[Fields]:
    on_findings = ((report.images[report.findings["image"][at]], each) for at, each in report.flags.items())
    for image, flag in (*on_findings, *report.further_flags):
        yield {
            "image": image,
            "box": flag.box,
            "class": flag.class_id,
            "annotator": flag.author or None,
            "note": flag.note,
        }


def fixes(report: Report) -> Iterator[Fields]:
    for image, before, after, actions in report.work.fixes:
        for action, names in actions.items():
            yield {
                "image": image,
                "action": action,
                "annotators": list(names),
                "class": after and after.class_id,
                "box": after and rounded(after.bounds),
                "old_class": before and before.class_id,
                "old_box": before and rounded(before.bounds),
            }


def problems(report: Report) -> Iterator[Fields]:
    for problem in report.problems:
        yield {"file": problem.where.file, "line": problem.where.line, "message": problem.body(as_flag)}


LISTS: dict[str, Callable[[Report], Iterator[Fields]]] = {
    each.__name__: each
    for each in (
        images,
        findings,
        problems,
        classes,
        confusion,
        histograms,
        changes,
        annotators,
        fixes,
        flags,
    )
}


def json_pieces(report: Report) -> Iterator[str]:
    """One record a line, so that it streams, and reads well in a diff."""
    encode = json.JSONEncoder(allow_nan=False, check_circular=False).encode
    head = {
        "schema": SCHEMA,
        "about": about(report),
        "totals": report.totals,
        "progress": report.progress,
        "warnings": list(map(with_flags, report.warnings)),
        **team_figures(report),
    }
    yield "{" + ",\n ".join(f'"{name}": {encode(value)}' for name, value in head.items())
    for name, listing in LISTS.items():
        yield f',\n "{name}": ['
        separator = ""
        for record in listing(report):
            yield f"{separator}\n  {encode(record)}"
            separator = ","
        yield "]"
    yield "}\n"
