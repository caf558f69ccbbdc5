"""The store keeps what comparing gave, and only what has changed is compared again."""

import json
import os
import shutil

import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.core.jobs import Job
from hbb2obb_gui.core.paths import STORE_FOLDER
from hbb2obb_gui.review.index import build, indexer
from tests.every_kind import B
from tests.support import write_image


@pytest.fixture
def report(cli, data, monkeypatch):
    """Gives the JSON report, and the images that had to be compared for it."""
    compared, pack = [], indexer.pack

    def counting(sides, *more):
        compared.extend(document.image for document, _ in sides)
        return pack(sides, *more)

    def run(*options):
        compared.clear()
        status, out, _ = cli("report", data, "--predictions", data / "predictions", "--format=json", *options)
        assert status == 0
        return json.loads(out) | {"about": None}, [image[7] for image in compared]

    monkeypatch.setattr(indexer, "pack", counting)
    return run


def rewrite(path, text):
    """As a program that keeps the file's time would."""
    before = path.stat()
    path.write_text(text, newline="")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def from_scratch(report, data, *options):
    (data / STORE_FOLDER / "index.sqlite").unlink()
    return report(*options)[0]


def test_a_second_report_compares_nothing(report):
    first, compared = report()
    assert (compared, report()) == (list("abc"), (first, []))


@pytest.mark.parametrize(
    ("change", "images"),
    [
        (lambda data: rewrite(data / "labels_hbb/b.txt", "1" + B[1:]), "b"),
        (lambda data: (data / "labels_hbb/b.txt").unlink(), "b"),
        (lambda data: (data / "labels_hbb/c.txt").write_text(B, newline=""), "c"),
        (lambda data: rewrite(data / "predictions/c.txt", "0 200 150 80 60 0.1\n"), "c"),
        (lambda data: write_image(data / "images/b.png", (120, 110)), "b"),
        (lambda data: write_image(data / "images/d.png"), "d"),
        (lambda data: (data / "classes.txt").write_text("car\nbus\n", newline=""), "abc"),
    ],
)
def test_a_change_is_noticed_and_only_its_images_are_compared(report, data, change, images):
    before, _ = report()
    change(data)
    after, compared = report()
    assert compared == list(images)
    assert after == from_scratch(report, data)
    assert after != before


@pytest.mark.parametrize("option", ["--conf=0.5", "--merge_iou=0.3", "--class_map=0=1,1=0", "--classes=0"])
def test_other_settings_give_their_own_findings(report, data, option):
    before, _ = report()
    assert before != report(option)[0] == from_scratch(report, data, option)


def test_a_moved_dataset_keeps_its_index(report, data, tmp_path):
    first, _ = report()
    shutil.copytree(data, tmp_path / "copy", copy_function=shutil.copyfile)
    shutil.rmtree(data)
    (tmp_path / "copy").rename(data)
    assert report() == (first, [])


@pytest.mark.parametrize(
    "damage",
    [
        lambda old: b"junk" * 999,
        lambda old: old[: len(old) // 2],
        lambda old: old.replace(b"\x48\x42", b"\x48\x43"),
    ],
)
def test_a_damaged_index_is_made_again(report, data, damage):
    first, _ = report()
    path = data / STORE_FOLDER / "index.sqlite"
    path.write_bytes(damage(path.read_bytes()))
    again, compared = report()
    assert again == first
    assert compared


def test_a_fixed_finding_stays_on_record(report, data):
    before, _ = report()
    with open_review(data) as review:
        findings = {each.kind: each for each in review.findings("images/a.png")}
        review.accept(findings["conflict"])
        review.delete(findings["missed"])
    after, compared = report()
    assert compared == ["a"]
    assert after["progress"]["findings"] == before["progress"]["findings"]
    fixed = {each["kind"]: each["decision"] for each in after["findings"] if each["fixed"]}
    assert (fixed, after["progress"]["decided"]) == ({"conflict": "accept", "missed": "delete"}, 2)


def test_reopening_keeps_what_the_answers_taught(shared_copy):
    data, predictions = shared_copy("txl-pbc"), shared_copy("txl-pbc-predictions")
    with open_review(data, predictions=predictions) as review:
        untaught = {each: each.priority for each in review.findings()}
        for _ in range(12):
            finding = review.next()
            (review.delete if finding.kind == "missed" else review.accept)(finding)
        taught = {each: each.priority for each in review.findings()}
    with open_review(data) as review:
        assert {each: each.priority for each in review.findings()} == pytest.approx(taught, abs=2e-3)
    assert sum(taught.values()) > 1.1 * sum(untaught.get(each, 0) for each in taught)


def test_what_a_helper_has_compared_is_taken_as_it_is(report, data, monkeypatch):
    alone, _ = report()
    (data / STORE_FOLDER / "index.sqlite").unlink()
    monkeypatch.setattr(indexer, "IMAGES_AT_ONCE", 1)
    monkeypatch.setattr(build, "HELPED_AFTER", 1)
    monkeypatch.setattr(build, "IMAGES_FOR_A_HELPER", 2)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    monkeypatch.setattr(build, "Job", lambda *args: (job := Job(*args)).wait() and job)
    assert report() == (alone, ["a"])
