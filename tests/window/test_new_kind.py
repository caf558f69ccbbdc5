"""A new kind of finding is one row and one check. These tests add some, and change nothing else."""

import numpy as np
import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.findings.checks import CHECKS
from hbb2obb_gui.findings.context import Found
from hbb2obb_gui.findings.kinds import BY_CODE, BY_KEY, Accept, Kind, Style
from tests.every_kind import B


@pytest.fixture
def add_kind():
    """The check is given the kind, and the numbers of the boxes that are 60 pixels wide, as B is."""

    def add(check, **fields):
        kind = Kind(20, "toy", Style("#ffffff", (2, 2)), "A box of a suspect width", **fields)
        CHECKS.append(lambda context: [check(kind, np.flatnonzero(context.boxes.sides[:, 0] == 60), context)])
        return kind

    yield add
    del BY_CODE[20], BY_KEY["toy"], CHECKS[-1]


def plain(kind, boxes, context):
    return Found(kind, boxes)


def test_it_is_in_the_queue_and_the_report(add_kind, data, cli):
    add_kind(plain, prior=0.99, question="A suspect width?")
    with open_review(data, predictions=data / "predictions") as review:
        first = review.next()
        assert (first.image, first.kind, first.reason) == ("images/b.png", "toy", "A box of a suspect width")
        review.reject(first)
        assert "toy" not in {each.kind for each in review.findings()}
        report = review.report()
    assert [each["decision"] for each in report["findings"] if each["kind"] == "toy"] == ["reject"]
    assert [each["findings"]["toy"] for each in report["images"]] == [0, 1, 0]
    assert "toy_findings" in cli("report", data, "--format=csv")[1]
    assert "A suspect width?" in cli("report", data)[1]


def test_it_is_in_the_legend_and_the_keys_decide_it(add_kind, launch, data):
    toy = add_kind(plain)
    me = launch(data, "--predictions", data / "predictions")
    entry = me.page.legend.entries[toy]
    assert not entry.isVisible()
    me.press("D", "Space")
    assert entry.isVisible() and me.legend == {"extra": 1, "toy": 1}
    assert me.kind is toy and me.hint.startswith("Toy: a box of a suspect width   Enter or X: keep the box")
    me.press("Return")
    assert (me.said, me.lines) == ("Kept car", [B])


@pytest.mark.parametrize(
    ("accept", "labels"),
    [
        (Accept.ADD, B + "2 200 250 30 30\n"),
        (Accept.MOVE, "0 200 250 30 30\n"),
        (Accept.RECLASS, "2 100 100 60 60\n"),
    ],
)
def test_accepting_takes_the_checks_own_suggestion(add_kind, data, accept, labels):
    def suggesting(kind, boxes, context):
        suggestions = Boxes.from_rows([[2, 200, 250, 30, 30]] * len(boxes))
        if accept is Accept.ADD:
            return Found(kind, detection=context.placeholders(suggestions, context.box_image[boxes]))
        return Found(kind, boxes, suggestions=suggestions)

    add_kind(suggesting, accept=accept)
    with open_review(data, predictions=data / "predictions") as review:
        (finding,) = (each for each in review.findings() if each.kind == "toy")
        review.accept(finding)
        assert "toy" not in {each.kind for each in review.findings()}
    assert (data / "labels_hbb/b.txt").read_text() == labels
