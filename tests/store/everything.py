"""A review that makes every kind of record, by public names alone, so that any release can run it."""

import contextlib
import io
import json
import os
import sys
from pathlib import Path

from hbb2obb_gui import open_review
from hbb2obb_gui.cli.main import main

A, B, C, D = (f"images/{name}.png" for name in "abcd")
_OF_A_FINDING = "image", "kind", "box", "class", "decision", "fixed", "note", "file"


def command(*line):
    out = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with contextlib.redirect_stdout(out):
        assert main(list(map(str, line))) == 0
    return out.buffer.getvalue()


def first(review, image, kind):
    return next(each for each in review.findings(image) if each.kind == kind)


def work(top):
    """Ends as a kill does, with unsaved edits here and in a package."""
    root, ann, bo = top / "data", top / "out/ann", top / "out/bo"
    with open_review(root, predictions=root / "found", annotator="lee") as review:
        review.accept(first(review, A, "extra"))
        review.accept(first(review, A, "misplaced"))
        review.flag(first(review, A, "missed"), "né")
        review.reject(conflict := first(review, A, "conflict"))
        review.set_class(next(each for each in review.boxes(A) if each.box == conflict.box), 2)
        review.undo(), review.redo()
        review.move(first(review, B, "extra"), (205, 255, 30, 30))
        review.leave_out(D, "blurred")
    command("remap", root, "--class_map", "0=1,1=2,2=0")
    command("remap", root, "--class_map", "0=1,1=0,2=2")
    command("restore", root, "--to", 3, "--yes")
    command("split", root, "--among", "ann,bo", "--overlap", 1, "--out", top / "out")
    with open_review(ann) as review:
        review.accept(first(review, B, "conflict"))
        review.accept(first(review, B, "extra"))
        review.reject(first(review, C, "missed"))
    with open_review(bo) as review:
        review.delete(first(review, B, "conflict"))
    command("collect", root, ann, bo)
    with open_review(root, annotator="lee") as review:
        review.audit(3)
        review.accept(first(review, C, "conflict"))
        review.mark_checked(C)
    theirs, ours = open_review(bo), open_review(root, annotator="lee")
    theirs.accept(first(theirs, B, "misplaced"))
    ours.delete(ours.boxes(A)[0])
    ours.delete(ours.boxes(A)[0])
    os._exit(0)


def state(root):
    report = json.loads(command("report", root, "--format", "json"))
    return {
        "findings": sorted(str([each[key] for key in _OF_A_FINDING]) for each in report["findings"]),
        "progress": {key: count for key, count in report["progress"].items() if "errors_left" not in key},
        "labels": {path.name: path.read_text() for path in root.glob("labels_hbb/*.txt")},
        "names": (root / "classes.txt").read_text(),
        "left_out": [each["left_out"] for each in report["images"]],
        "audit": report["audit"] and {key: report["audit"][key] for key in ("audited", "objects", "errors")},
        "work": report["work"],
        "changes": len(report["changes"]),
    }


def go_on(top):
    """Gives the state after each further step."""
    root = top / "data"
    states = [state(root)]
    with open_review(root, annotator="lee") as review:
        assert review.undo()
        review.pick(first(review, B, "disputed"), "ann")
    states.append(state(root))
    command("collect", root, top / "out/ann", top / "out/bo")
    states.append(state(root))
    for point in (3, 4, 2, 5, 0):
        command("restore", root, "--to", point, "--yes")
        states.append(state(root))
    return states


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](Path(sys.argv[2]))))
