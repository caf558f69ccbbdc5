import pytest

from hbb2obb_gui import open_review
from tests.support import write_files

CLUSTER = "0 100 100 60 60 0.9\n1 102 101 60 60 0.8\n0 90 90 20 20 0.7\n0 110 112 24 20 0.6\n"
FRAGMENTS = "0 300 200 100 100 0.9\n0 280 180 30 30 0.8\n0 320 220 30 30 0.7\n"


@pytest.fixture
def review(tmp_path):
    files = {"images/a.png": None, "labels/a.txt": "0 300 200 100 100\n", "found/a.txt": CLUSTER + FRAGMENTS}
    with open_review(write_files(tmp_path, files), predictions=tmp_path / "found") as review:
        yield review


@pytest.mark.parametrize("answer", ["accept", "reject"])
def test_a_cluster_is_asked_about_once_and_so_are_a_boxs_fragments(review, answer):
    cluster, fragment = review.findings()
    assert (cluster.confidence, fragment.confidence, review.report()["totals"]["extra"]) == (0.9, 0.8, 6)
    getattr(review, answer)(cluster)
    review.reject(fragment)
    assert review.next() is None
    review.undo(), review.undo()
    assert review.findings() == [cluster, fragment]


def test_only_what_a_person_did_is_on_record(review):
    def decided():
        found = review.report()["findings"]
        return sorted((each["decision"], each["confidence"]) for each in found if each["decision"])

    review.accept(review.findings()[0])
    assert decided() == [("accept", 0.9)] and review.report()["progress"]["decided"] == 1
    stored = review._review.store.journal.records("images/a.png")
    assert {each.verdict for each in stored if each.author} == {"accept", "edit"}
    review.delete(review.boxes("images/a.png")[0])
    assert "reject" not in dict(decided()) and ("delete", 0.9) in decided()


def test_a_neighbour_of_a_follower_is_an_object_of_its_own(review, tmp_path):
    write_files(
        tmp_path,
        {"found/a.txt": "0 300 200 100 100 0.9\n0 60 60 60 60 0.9\n0 78 60 60 60 0.8\n0 96 60 60 60 0.7\n"},
    )
    assert [each.confidence for each in review.findings()] == [0.9, 0.7]


def test_a_loose_box_does_not_stand_for_objects_that_are_as_sure(review, tmp_path):
    found = "0 300 200 100 100 0.9\n0 120 60 200 60 0.62\n0 60 60 50 50 0.61\n0 180 60 50 50 0.6\n"
    write_files(tmp_path, {"found/a.txt": found})
    assert sorted(each.confidence for each in review.findings()) == [0.6, 0.61, 0.62]


def test_a_flagged_detection_keeps_its_note_when_another_could_stand_for_it(review, tmp_path):
    write_files(tmp_path, {"found/a.txt": "0 300 200 100 100 0.9\n0 90 90 20 20 0.7\n"})
    review.flag(review.findings()[0], "ask")
    write_files(tmp_path, {"found/a.txt": CLUSTER + FRAGMENTS})
    assert [each.confidence for each in review.findings(flagged=True)] == [0.7]
    assert "ask" in [each["note"] for each in review.report()["findings"]]


def test_a_fragment_that_is_surer_than_its_whole_is_one_finding_with_it(review, tmp_path):
    write_files(tmp_path, {"found/a.txt": "0 300 200 100 100 0.9\n0 60 60 40 50 0.9\n0 60 100 60 150 0.8\n"})
    assert len(review.findings()) == 1
