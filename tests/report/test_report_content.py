import json
import time
from datetime import datetime

import numpy as np
import pytest

from hbb2obb_gui.detector import merge_detections
from hbb2obb_gui.findings.kinds import CONFLICT, EXTRA, MISSED
from hbb2obb_gui.review.index import indexer
from hbb2obb_gui.store.changes import Change, Operation
from hbb2obb_gui.store.records import KeptOrphan
from tests.report.street import decide, edit, open_street
from tests.support import full_index, snapshot, write_files

A = "images/a.png"


def only(records, **wanted):
    (found,) = [each for each in records if wanted.items() <= each.items()]
    return found


def test_counts_findings_and_their_fields(report_json):
    report = report_json()
    assert report["totals"] == {
        "images": 3,
        "boxes": 6,
        "matched": 3,
        "missed": 3,
        "extra": 4,
        "conflicts": 1,
    }
    first = {"width": 400, "height": 300, "boxes": 4, "matched": 2, "missed": 2, "extra": 3, "conflicts": 1}
    assert only(report["images"], image=A, **first)["undecided"] == 4
    assert only(report["images"], image="images/b.png")["findings"]["duplicate"] == 1
    findings = report["findings"]
    kinds = ["conflict", "duplicate", "extra", "extra", "misplaced", "missed"]
    assert sorted(each["kind"] for each in findings) == kinds
    priorities = [each["priority"] for each in findings]
    assert priorities == sorted(priorities, reverse=True) and 0 <= priorities[-1] < priorities[0] <= 1
    extra = only(findings, image=A, kind="extra", confidence=0.91, decision=None)
    assert (extra["box"], extra["class"]) == ([300.5, 220, 31, 41.5], 0)
    assert only(findings, kind="conflict", detected_class=1)["class"] == 0
    assert only(findings, kind="misplaced", box=[50, 200, 40, 40])["detected_box"] == [66, 200, 40, 40]
    assert only(findings, kind="missed")["confidence"] is None
    assert report["problems"] == report["warnings"] == report["changes"] == []


@pytest.mark.parametrize("at_once", [1, 250])
def test_classes_confusion_and_histograms(report_json, monkeypatch, at_once):
    monkeypatch.setattr(indexer, "IMAGES_AT_ONCE", at_once)
    report = report_json()
    only(report["classes"], name="Car", boxes=4, matched=3, missed=1, extra=2, conflicts=1)
    only(report["classes"], name="Bus", boxes=1, matched=0, missed=1, extra=1, conflicts=0)
    cells = {(each["class"], each["detected_class"]): each["count"] for each in report["confusion"]}
    missed, extra = {(0, None): 1, (1, None): 1, (2, None): 1}, {(None, 0): 2, (None, 1): 1, (None, 2): 1}
    assert cells == {(0, 0): 2, (0, 1): 1} | missed | extra

    def bins(name):
        return {each["from"]: each[name] for each in report["histograms"] if each[name]}

    assert bins("iou") == {0.95: 3}
    assert bins("matched_confidence") == {0.6: 1, 0.8: 1, 0.9: 1}
    assert bins("extra_confidence") == {0.3: 1, 0.5: 1, 0.7: 1, 0.9: 1}


def test_a_class_that_the_detector_lacks_is_not_missed(report_json):
    report = report_json("--class_map", "0=0")
    only(report["classes"], name="Bus", boxes=1, missed=0, detectable=False)
    assert sum(each["missed"] for each in report["classes"]) == report["totals"]["missed"] == 2


def test_real_counts_are_those_of_merge_detections(cli, shared_copy):
    data, predictions = shared_copy("txl-pbc"), shared_copy("txl-pbc-predictions")
    report = json.loads(cli("report", data, "--predictions", predictions, "--format", "json")[1])
    assert (report["totals"]["images"], report["totals"]["boxes"]) == (200, 4324)
    for each in report["images"]:
        name, size = each["image"].removeprefix("images/")[:-4] + ".txt", (each["width"], each["height"])
        boxes = np.loadtxt(data / "labels" / name, ndmin=2) * (1, *size, *size)
        detections = np.loadtxt(predictions / name, ndmin=2)
        if detections[:, 1:5].max() <= 2:
            detections[:, 1:5] *= (*size, *size)
        merged = merge_detections(boxes, detections[detections[:, 5] >= 0.25])
        assert all(
            each[key] == len(getattr(merged, key)) for key in ("matched", "missed", "extra", "conflicts")
        )
    for key in ("boxes", "matched", "missed", "extra", "conflicts"):
        assert sum(each[key] for each in report["classes"]) == report["totals"][key]


def test_ranking_in_batches_changes_nothing(street, monkeypatch):
    monkeypatch.setattr(indexer, "_PAIRS_AT_ONCE", 150)
    with open_street(street) as session:
        decide(session, "images/night/c.png", EXTRA, "reject")
        index = full_index(session)
        together = index.findings()
        for image in index.images:
            index.put_compared(session.comparer.compare(image))
        assert len(together) == 6
        for name in ("priority", "verdict", "box"):
            np.testing.assert_allclose(index.findings()[name], together[name], rtol=1e-5)


def test_faults_in_the_data_are_warnings(report, street):
    (street.parent / "guesses/b.txt").unlink()
    more = {
        "data/images/broken.jpg": "no image",
        "data/labels_hbb/broken.txt": "0 10 10 5 5\n",
        "data/labels_hbb/night/c.txt": "\n0 10 ten 5 5\n",
        "data/labels_hbb/gone.txt": "0 10 10 5 5\n",
        "guesses/stranger.txt": "0 10 10 5 5 0.5\n",
    }
    write_files(street.parent, more)
    status, out, err = report("--format", "json")
    found = json.loads(out)
    assert status == 0 and "partial" in err and "stranger.txt" in err and "line 2" in err
    assert (found["totals"]["images"], found["totals"]["boxes"], found["totals"]["missed"]) == (4, 7, 2)
    places = {(each["file"], each["line"]) for each in found["problems"]}
    assert places == {
        ("images/broken.jpg", None),
        ("labels_hbb/night/c.txt", 2),
        ("labels_hbb/gone.txt", None),
    }
    only(found["images"], image="images/broken.jpg", width=None, detected=False)
    only(found["findings"], image="images/b.png", kind="duplicate")
    only(found["findings"], kind="orphan", image=None, file="labels_hbb/gone.txt", decision=None)


def test_fail_over_counts_flags_and_orphans_but_not_decisions(report, report_json, street):
    write_files(street, {"labels_hbb/gone.txt": "0 10 10 5 5\n"})
    assert [report("--fail_over", limit)[0] for limit in (0, 6, 7)] == [1, 1, 0]
    with open_street(street) as session:
        decide(session, A, EXTRA, "reject")
        decide(session, A, MISSED, "flag", "ask about it")
        dismissal = KeptOrphan()
        session.store.journal.append(
            Operation("Dismiss", (Change("labels_hbb/gone.txt", added=(dismissal,)),)), {}
        )
    assert [report("--fail_over", limit)[0] for limit in (4, 5)] == [1, 0]
    found = report_json()
    only(found["findings"], kind="missed", decision="flag", note="ask about it")
    only(found["findings"], kind="orphan", decision="reject")
    only([found["progress"]], findings=7, decided=2, undecided=5, flagged=1)


def test_every_change_is_listed_with_its_time(report_json, street):
    start = time.time()
    with open_street(street) as session:
        decide(session, A, CONFLICT, "accept")
        decide(session, A, MISSED, "reject")  # It changes no label.
        for step in (1, 2, 3):
            edit(session, A, "move", 0, np.array([50.0 + step, 50, 40, 20]), continues=step > 1)
        edit(session, A, "delete", 2)
        session.undo()
        session.redo()
        session.save()
        decide(session, A, EXTRA, "accept")
    before = snapshot(street)
    report = report_json()
    bus = "1 250 50 40 20"
    assert [
        [*map(each.get, ("step", "action", "line", "before", "after", "saved"))] for each in report["changes"]
    ] == [
        ["edit", "reclassed", 2, "0 150 50 40 20", "1 150 50 40 20", True],
        ["edit", "moved", 1, "0 50 50 40 20", "0 53 50 40 20", True],
        ["edit", "deleted", 3, bus, None, True],
        ["undo", "added", 3, None, bus, True],
        ["redo", "deleted", 3, bus, None, True],
        ["edit", "added", 4, None, report["changes"][-1]["after"], False],
    ]
    assert all(
        start - 1 <= datetime.fromisoformat(c["time"]).timestamp() <= time.time() for c in report["changes"]
    )
    assert "aren't saved yet" in report["warnings"][0]
    assert snapshot(street) == before


def test_a_command_that_rewrote_the_labels_is_listed(cli, report_json, street):
    assert cli("remap", street, "--class_map", "0=1,1=0,2=2")[0] == 0
    assert {each["step"] for each in report_json()["changes"]} == {"command"}
