import numpy as np
import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.tasks.team.audit import images_needed, rate_interval
from tests.team.street import A, B, act, make_street, report


def test_work_is_net_of_undo_changes_of_mind_remaps_and_other_programs(street, run):
    with open_review(street, predictions=street / "found", annotator="ann") as review:
        review.move(review.boxes(A)[0], (300, 200, 40, 20))
        review.move(review.boxes(A)[0], (310, 200, 40, 20))
        review.add(A, 0, (100, 250, 20, 20))
        review.delete(review.boxes(A)[-1])
        review.delete(review.boxes(A)[2])
        review.undo()
        review.set_class(review.boxes(A)[1], 2)
        review.set_class(review.boxes(A)[1], 0)
    act(street, ("accept", "conflict"), ("delete", "missed"), ("accept", "extra"), image=B, annotator="bo")
    with (street / "labels_hbb/a.txt").open("a") as file:
        file.write("0 20 280 10 10\n")
    run("remap", street, "-cm", "0=1,1=2,2=0")
    found = report(street)
    assert [(each["image"], each["action"], each["annotators"]) for each in found["fixes"]] == [
        (A, "moved", ["ann"]),
        (B, "reclassed", ["bo"]),
        (B, "added", ["bo"]),
        (B, "deleted", ["bo"]),
    ]
    assert found["fixes"][0]["old_box"] == [50, 50, 40, 20] and found["fixes"][3]["old_class"] == 2
    run("restore", street, "--yes")
    assert not any(report(street)["work"].values())


def test_an_audit_counts_what_was_changed_in_its_sample(tmp_path):
    root = make_street(tmp_path / "street", "abcdefgh")
    with open_review(root, model="none", annotator="ann") as review:
        assert review.report()["audit"] is None
        first, second = review.audit(2, seed=5)
        assert review.report()["audit"]["rate"] is None
        review.add(first, 0, (300, 250, 20, 20))
        review.set_class(review.boxes(first)[0], 2)
        review.move(review.boxes(first)[1], (150.5, 50, 40, 20))
        review.mark_checked(first)
        assert review.audit(2, seed=5) == [second]
        review.mark_checked(second)
        audit = review.report()["audit"]
        assert (audit["errors"], audit["objects"], audit["annotators"]) == (2, 9, ["ann"])
        assert audit["low"] < audit["rate"] == 2 / 9 < audit["high"] and audit["more_images"] is None
        for image in review.audit(8, seed=5):
            review.mark_checked(image)
        audit = review.report()["audit"]
        assert audit["low"] == audit["high"] == pytest.approx(2 / 33)
        assert len(review.audit(3, seed=6)) == 3 and review.report()["audit"]["audited"] == 0


@pytest.mark.parametrize(("scattered", "ruined"), [(0.0005, 0), (0.05, 0), (0, 0.02), (0.01, 0.03)])
def test_the_interval_covers_planted_errors(scattered, ruined, monkeypatch):
    monkeypatch.setattr("hbb2obb_gui.tasks.team.audit._DRAWS", 800)  # Fewer make the ends noisier, not wider.
    random = np.random.default_rng(0)
    objects = random.geometric(1 / 12, 1_000)
    errors = random.binomial(objects, np.where(random.random(1_000) < ruined, 0.9, scattered))
    samples = (random.choice(1_000, 40, replace=False) for _ in range(100))
    intervals = [rate_interval(errors[each], objects[each], 1_000) for each in samples]
    assert sum(low <= errors.sum() / objects.sum() <= high for low, high in intervals) >= 93
    assert np.median([high - low for low, high in intervals]) < 0.25


def test_with_one_box_an_image_it_is_clopper_and_pearsons():
    none, ones = np.zeros(100, int), np.ones(100, int)
    assert rate_interval(none, ones, 10**7) == (0, pytest.approx(1 - 0.025 ** (1 / 100), abs=0.003))
    assert images_needed(none, ones, 10**7, 0.01) == pytest.approx(368 - 100, abs=25)
