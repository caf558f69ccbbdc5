"""Reviewing fits shows fits, whatever the upright boxes were compared with."""

import json
from collections import Counter

import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.review.opening import Request, begin_review
from tests.orient.stand_in import CARS, ROWS, row
from tests.support import write_files

A = "images/a.png"
FOUND = {
    "found/a.txt": [
        row(CARS[0].outline.bounds, 1),
        row(CARS[1].outline.bounds * (1, 1, 0.4, 1)),
        "0 330 240 30 30\n",
    ],
    "found/b.txt": [ROWS[0]],
}
ON_UPRIGHTS = {"conflict": 1, "misplaced": 1, "extra": 1, "missed": 2, "duplicate": 1}


@pytest.fixture
def found(cars):
    write_files(cars, {name: "".join(rows).replace("\n", " 0.9\n") for name, rows in FOUND.items()})
    with (cars / "labels_hbb/b.txt").open("a") as labels:
        labels.write(ROWS[0])
    return cars / "found"


def kinds(root, **options):
    with open_review(root, **options) as review:
        listed = Counter(each.kind for each in review.findings())
        waiting = (each for each in review.report()["findings"] if not each["decision"])
        assert Counter(each["kind"] for each in waiting) == listed
        return listed


def reject_all(root, **options):
    with open_review(root, **options) as review:
        while finding := review.next():
            review.reject(finding)


def test_the_fits_have_a_detector_only_once_one_is_named_and_the_dataset_keeps_its_own(
    cars, found, orient, cli
):
    assert kinds(cars, predictions=found) == ON_UPRIGHTS
    orient()
    assert kinds(cars, hbb_dir="labels_obb") == {"fit": 6, "duplicate": 1}
    assert (
        json.loads(cli("report", cars, "--hbb_dir", "labels_obb", "--format", "json")[1])["about"]["detector"]
        is None
    )
    assert kinds(cars, hbb_dir="labels_obb", predictions=found) == ON_UPRIGHTS | {"fit": 6}
    assert kinds(cars, hbb_dir="labels_obb") == ON_UPRIGHTS | {"fit": 6}
    assert kinds(cars, hbb_dir="labels_obb", model="none") == {"fit": 6, "duplicate": 1}
    assert kinds(cars) == ON_UPRIGHTS


@pytest.mark.parametrize("before_orient", [True, False])
def test_what_was_rejected_on_the_upright_boxes_is_not_asked_again(cars, found, orient, cli, before_orient):
    if not before_orient:
        orient()
        assert kinds(cars, hbb_dir="labels_obb", predictions=found).total() == 12
    reject_all(cars, predictions=found)
    orient()
    for options in ({}, {"predictions": found}):
        with open_review(cars, hbb_dir="labels_obb", **options) as review:
            assert [each["kind"] for each in review.report()["findings"]] == ["fit"] * 6
    cli("restore", cars, "--yes")
    assert kinds(cars, hbb_dir="labels_obb") == ON_UPRIGHTS | {"fit": 6}


def test_an_edited_upright_box_settles_its_findings_but_not_its_fit(cars, found, orient):
    with open_review(cars, predictions=found) as review:
        review.set_class(review.boxes(A)[2], 1)
    orient()
    assert kinds(cars, hbb_dir="labels_obb", predictions=found) == ON_UPRIGHTS | {"fit": 6, "missed": 1}


def test_a_package_of_fits_has_no_rejected_finding_either(cars, found, orient, cli, tmp_path):
    reject_all(cars, predictions=found)
    orient()
    fits = cars, "--hbb_dir", "labels_obb"
    assert cli("split", *fits, "--predictions", found, "--among", "ann", "--out", tmp_path / "out")[0] == 0
    with open_review(tmp_path / "out/ann") as review:
        assert [each.kind for each in review.findings()] == ["fit"] * 6
        review.accept(review.findings(A)[0])
    assert cli("collect", cars, tmp_path / "out", *fits[1:])[0] == 0
    assert kinds(cars, hbb_dir="labels_obb") == {"fit": 5}


def test_appearance_is_not_turned_on_for_the_fits(cars, orient):
    begin_review(Request(cars, appearance=True), print).close()
    orient()
    for hbb_dir, is_wanted in ((cars / "labels_obb", False), (None, True)):
        with begin_review(Request(cars, hbb_dir), print) as session:
            assert session.comparer.appearances.is_wanted == is_wanted


def gallery(me):
    me.press("G")
    page = me.window.workspace.gallery_page
    me.until(page.gallery.is_ready)
    me.press("Ctrl+A")
    return page


def test_accepting_the_whole_gallery_keeps_every_fit(launch, cars, found, orient):
    reject_all(cars, predictions=found)
    orient()
    before = (cars / "labels_obb/a.txt").read_text()
    me = launch(cars, "--hbb_dir", "labels_obb", "--predictions", found)
    assert me.legend == {"fit": 3} and len(me.cursor.view.shown) == 3
    assert "Enter or X: keep 6 fits   " in gallery(me).hints.text()
    me.press("Return", "Ctrl+S")
    assert (cars / "labels_obb/a.txt").read_text() == before
    me.until(lambda: me.index.queue_length == 0)


def test_among_a_detectors_findings_it_says_how_many_fits_would_change(launch, cars, found, orient):
    orient()
    before = (cars / "labels_obb/a.txt").read_text().splitlines()
    me = launch(cars, "--hbb_dir", "labels_obb", "--predictions", found)
    said = gallery(me).hints.text()
    assert (
        "Enter: keep 4 fits, add 1 box, and change 2 boxes   X: keep 6 fits, and dismiss 1 extra   " in said
    )
    assert "delete 6 boxes" in said
    me.press("Return", "Ctrl+S")
    after = (cars / "labels_obb/a.txt").read_text().splitlines()
    assert len(after) == 4 and [line in after for line in before] == [False, False, True]
