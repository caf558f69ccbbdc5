"""The public API, as docs/api.md promises it."""

import dataclasses
import json
import pickle
import re
import subprocess
import sys

import pytest

from hbb2obb_gui import open_review
from tests.every_kind import A_LINES, A, B
from tests.support import REPOSITORY, snapshot

FIRST = "images/a.png"


@pytest.fixture
def review(data):
    with open_review(data, predictions=data / "predictions", annotator="ann") as review:
        yield review


def the(review, kind):
    return next(finding for finding in review.findings(FIRST) if finding.kind == kind)


def saved(review, data):
    review.save()
    return (data / "labels_hbb/a.txt").read_text().splitlines(keepends=True)


def test_the_example_runs(data):
    command = [sys.executable, "examples/accept_sure_extras.py", data, data / "predictions"]
    printed = subprocess.check_output(command, cwd=REPOSITORY, text=True)
    assert printed == "images/a.png: added class 0 at (250.0, 250.0, 40.0, 40.0)\n7 findings are left\n"
    assert (data / "labels_hbb/a.txt").read_text() == A + "0 250 250 40 40\n"


def test_the_loop_of_the_docs_ends_and_imports_neither_qt_nor_torch(data):
    code = (REPOSITORY / "docs/api.md").read_text("utf-8").split("```python\n")[1].split("```")[0]
    code = code.replace('"predictions/"', '"data/predictions"')
    code += "import sys; assert not {'PySide6', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=data.parent, check=True)
    assert (data / "labels_hbb/a.txt").read_text() == A + "0 250 250 40 40\n"
    with open_review(data) as review:
        assert (review.next(), review.findings()) == (None, [])


def test_findings_mean_what_the_report_says(review, data, cli):
    report = json.loads(cli("report", data, "--format", "json")[1])
    assert review.report() | {"about": None} == report | {"about": None}
    keys = ("image", "kind", "box", "class", "detected_box", "detected_class", "confidence", "priority")
    told = [[getattr(f, "class_id" if key == "class" else key) for key in keys] for f in review.findings()]
    assert json.loads(json.dumps(told)) == [[record[key] for key in keys] for record in report["findings"]]
    assert review.next() == review.next() == review.findings()[0]
    assert "bus" in the(review, "conflict").reason
    with pytest.raises(dataclasses.FrozenInstanceError):
        review.next().kind = "matched"


@pytest.mark.parametrize(
    ("kind", "act", "arguments", "lines"),
    [
        ("extra", "accept", (), {6: "0 250 250 40 40\n"}),
        ("extra", "set_class", (1,), {6: "1 250 250 40 40\n"}),
        ("extra", "reject", (), {}),
        ("conflict", "accept", (), {1: "1 150 50 40 40\n"}),
        ("misplaced", "move", ((260, 52, 40, 44),), {2: "0 260 52 40 44\n"}),
        ("duplicate", "delete", (), {4: None}),
        ("missed", "accept", (), {}),
        ("missed", "set_class", (0,), {5: "0 150 150 40 40\n"}),
    ],
)
def test_an_act_is_one_step_after_which_its_finding_no_longer_applies(
    review, data, kind, act, arguments, lines
):
    finding, before = the(review, kind), review.findings()
    getattr(review, act)(finding, *arguments)
    after = list(filter(None, (dict(enumerate(A_LINES)) | lines).values()))
    assert saved(review, data) == after
    with pytest.raises(ValueError, match="no longer applies"):
        review.reject(finding)
    assert (review.undo(), review.undo()) == (True, False)
    assert (saved(review, data), review.findings()) == (A_LINES, before)
    assert review.redo()
    assert saved(review, data) == after


def test_a_flagged_finding_is_passed_over_and_can_still_be_decided(review):
    finding = review.next()
    review.flag(finding, "ask Bo")
    assert finding not in (review.next(), *review.findings())
    assert [each["note"] for each in review.report()["findings"] if each["decision"]] == ["ask Bo"]
    review.reject(*review.findings(flagged=True))
    assert review.report()["progress"]["flagged"] == 0


def test_boxes_that_are_no_finding(review, data):
    first = review.boxes(FIRST)[0]
    assert (first.kind, first.box, first.confidence, first.points) == ("matched", (50, 50, 40, 40), 0.9, None)
    with pytest.raises(ValueError, match="no finding"):
        review.accept(first)
    review.delete(first)
    review.add(FIRST, 2, (300, 100, 20, 30))
    assert saved(review, data) == [*A_LINES[1:], "2 300 100 20 30\n"]
    review.mark_checked(FIRST)
    review.mark_checked(FIRST)
    assert review.findings(FIRST) == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda review: review.add(FIRST, 7, (9, 9, 5, 5)), "no class 7"),
        (lambda review: review.add(FIRST, "car", (9, 9, 5, 5)), "no class 'car'"),
        (lambda review: review.add(FIRST, 0, (9, 9, 5)), "is no box"),
        (lambda review: review.add(FIRST, 0, (9, float("nan"), 5, 5)), "is no box"),
        (lambda review: review.add(FIRST, 0, (900, 900, 5, 5)), "outside the image"),
        (lambda review: review.move(the(review, "missed"), (900, 900, 5, 5)), "outside the image"),
        (lambda review: review.move(the(review, "extra"), (900, 900, 5, 5)), "outside the image"),
        (lambda review: review.add(FIRST, 0, (0.5, 0.5, 0.1, 0.1)), "not normalised"),
        (lambda review: review.accept(None), "Expected a Finding"),
        (lambda review: review.delete(the(review, "extra")), "Reject it"),
        (lambda review: review.boxes("a.png"), "no image 'a.png'"),
    ],
)
def test_a_bad_call_is_a_value_error_and_changes_nothing(review, data, call, message):
    before = snapshot(data)
    with pytest.raises(ValueError, match=message):
        call(review)
    assert (review.save(), review.undo(), snapshot(data)) == (0, False, before)


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"conf": 2}, ["--conf=2"]),
        ({"map_path": "none"}, ["--map_path=none"]),
        ({"model": "x.pt"}, ["-m=x.pt"]),
    ],
)
def test_bad_options_give_the_command_lines_message(data, cli, options, flags):
    with pytest.raises(ValueError, match=r"\w") as raised:
        open_review(data, predictions=data / "predictions", **options)
    with_flags = re.sub(r"`(\w+)`", r"--\1", str(raised.value))
    assert "--" not in str(raised.value).replace(str(data), "")
    assert with_flags in cli("report", data, "--predictions", data / "predictions", *flags)[2]


@pytest.mark.parametrize("class_map", [{0: 2}, {"0": "2"}])
def test_options_take_python_values(data, class_map):
    with open_review(
        data, predictions=data / "predictions", classes=[0, 1], class_map=class_map, fast=False
    ) as review:
        assert {each.detected_class for each in review.findings()} == {2, None}
    with pytest.raises(ValueError, match="closed"):
        review.next()
    with pytest.raises(ValueError, match="unrecognized arguments: treshold"):
        open_review(data, treshold=1)


def test_a_change_by_another_program_is_noticed(review, data):
    (extra,) = review.findings("images/b.png")
    (data / "labels_hbb/b.txt").write_text(B + "1 300 200 50 50\n", newline="")
    with pytest.raises(ValueError, match="no longer applies"):
        review.accept(extra)
    while finding := review.next():
        review.reject(finding)
    (data / "labels_hbb/b.txt").write_text(B, newline="")
    assert review.next() == extra


def test_findings_and_boxes_outlast_a_rewrite_with_other_digits(review, data):
    findings, boxes = review.findings(FIRST), review.boxes(FIRST)
    rows = [line.split() for line in A_LINES]
    lines = [f"{row[0]} {float(row[1]) + 0.01} {' '.join(row[2:])}\n" for row in rows]
    (data / "labels_hbb/a.txt").write_text("".join(lines), newline="")
    for finding in findings:
        review.reject(finding)
    assert review.findings(FIRST) == []
    review.delete(boxes[0])
    with pytest.raises(ValueError, match="no longer applies"):
        review.delete(boxes[0])
    assert saved(review, data) == lines[1:]


def test_a_finding_can_be_pickled_and_still_applies(review, data):
    findings = [*review.findings(FIRST), *review.boxes(FIRST)]
    copies = pickle.loads(pickle.dumps(findings))
    assert copies == findings
    assert [(each.reason, each.priority) for each in copies] == [(f.reason, f.priority) for f in findings]
    review.accept(next(each for each in copies if each.kind == "extra"))
    assert "".join(saved(review, data)) == A + "0 250 250 40 40\n"


def test_leaving_by_an_exception_saves_too(data):
    def script():
        with open_review(data, predictions=data / "predictions") as review:
            review.accept(the(review, "extra"))
            raise KeyError

    with pytest.raises(KeyError):
        script()
    assert (data / "labels_hbb/a.txt").read_text() == A + "0 250 250 40 40\n"


@pytest.mark.parametrize(
    ("kind", "acts", "decision"),
    [
        ("missed", [("set_class", 0)], "edit"),
        ("conflict", [("set_class", 2)], "edit"),
        ("extra", [("set_class", 1)], "accept"),
        ("missed", [("reject",), ("delete",)], "delete"),
        ("extra", [("accept",), ("delete",)], "delete"),
    ],
)
def test_a_finding_is_on_record_once_with_its_last_answer(review, kind, acts, decision):
    finding = the(review, kind)
    for act, *arguments in acts:
        getattr(review, act)(finding, *arguments)
        finding = next((box for box in review.boxes(FIRST) if box.box == finding.box), None)
    findings = review.report()["findings"]
    assert len(findings) == 8
    assert [(each["kind"], each["decision"]) for each in findings if each["decision"]] == [(kind, decision)]
    assert review._index.answers.recent() == ((kind, decision) != ("extra", "delete"), 1)


def test_a_deleted_box_does_not_stand_for_its_equal(review, data):
    (data / "labels_hbb/b.txt").write_text(B * 2, newline="")
    box = review.boxes("images/b.png")[1]
    review.delete(box)
    with pytest.raises(ValueError, match="no longer applies"):
        review.delete(box)


def test_a_remap_renumbers_what_is_on_record(review, data, cli):
    review.accept(the(review, "conflict"))
    review.close()
    assert cli("remap", data, "--class_map=0=2,1=0,2=1")[0] == 0
    (fixed,) = (
        each for each in json.loads(cli("report", data, "--format=json")[1])["findings"] if each["fixed"]
    )
    assert (fixed["class"], fixed["detected_class"]) == (2, 0)
