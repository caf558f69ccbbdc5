import json
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.tasks.orient.segmenting import OrientOptions
from tests.orient.stand_in import CARS, NOTHING, ROWS, SIZE, StandIn, overlap, picture, prompts, row
from tests.support import NEEDS_TORCH, snapshot, write_files

REAL_LOAD = OrientOptions.load_model
TURNED = "0 50 40 125 80 110 105 35 65\n"  # Somebody's correction of the first fit.


def lines(root, name="labels_obb/a.txt"):
    return (root / name).read_text().splitlines(keepends=True)


def table(root, name="labels_obb/a.txt"):
    return np.loadtxt(root / name, ndmin=2)


def fits(root):
    return open_review(root, hbb_dir=root / "labels_obb")


def test_it_writes_four_corners_row_for_row_and_leaves_the_upright_labels(cars, orient):
    write_files(cars, {"images/empty.png": None, "labels_hbb/empty.txt": "", "images/unlabelled.png": None})
    before, said = snapshot(cars), orient()
    assert "Fitted 5 boxes, and wrote 3 files in labels_obb." in said and "1 box had no mask" in said
    assert [overlap(each[1:], car) > 0.9 for each, car in zip(table(cars), CARS, strict=True)] == [True] * 3
    assert lines(cars, "labels_obb/b.txt")[1] == "1 295 210 345 210 345 250 295 250\n"
    after = snapshot(cars)
    assert {name: after.pop(name) for name in before} == before
    assert sorted(after) == [f"labels_obb/{name}.txt" for name in ("a", "b", "empty")]
    assert "Fitted 0 boxes, and wrote 0 files" in (again := orient()) and "To undo" not in again
    assert len(prompts()) == 5


def test_its_undo_command_covers_the_dataset_where_one_image_was_named(cars, orient, cli):
    before, said = snapshot(cars), orient(data=cars / "images/a.png")
    command = shlex.split(said.split("To undo it: ")[1], posix=sys.platform != "win32")
    assert cli(*command[1:], "--yes")[0] == 0
    assert snapshot(cars) == before


def test_normalised_labels_in_splits_give_normalised_corners(tmp_path, orient):
    text = f"1 {' '.join(map(str, CARS[0].outline.bounds / (*SIZE, *SIZE)))}\n"
    root = write_files(tmp_path / "split", {"val/images/a.png": picture(), "val/labels/a.txt": text})
    orient(data=root)
    ((class_id, *corners),) = table(root, "labels_obb/val/a.txt")
    assert class_id == 1 and overlap(np.reshape(corners, (4, 2)) * SIZE, CARS[0]) > 0.9
    with fits(root) as review:
        assert review.next().kind == "fit"


@pytest.mark.parametrize("form", ["voc", "coco", "beside"])
def test_other_formats_stay_the_usual_labels_and_lend_their_names(cars, orient, cli, tmp_path, form):
    root = tmp_path / form
    if form == "beside":
        write_files(root, {name.rpartition("/")[2]: content for name, content in snapshot(cars).items()})
    else:
        assert cli("export", cars, "--format", form, "--out", root)[0] == 0
        for names in [*root.glob("*.txt"), *root.glob("*.yaml")]:
            names.unlink()
    assert "Fitted 5 boxes" in orient(data=root)
    with open_review(root, model="none") as upright:
        assert [each["boxes"] for each in upright.report()["images"]] == [3, 2] and upright.next() is None
    with fits(root) as review:
        assert [each["name"] for each in review.report()["classes"]] == ["car", "van"]
        assert len(review.findings()) == 5
    assert "5 boxes needed nothing" in orient(data=root)


def test_the_usual_labels_task_and_restore_leave_the_oriented_folder_alone(cars, orient, cli):
    (cars / "classes.txt").rename(cars / "labels_hbb/classes.txt")
    write_files(cars, {"data.yaml": "task: segment\n"})
    orient()
    made = snapshot(cars)
    assert (
        cli("restore", cars, "--yes")[0] == 0 and snapshot(cars) == made and "labels_obb/classes.yaml" in made
    )
    with fits(cars) as review:
        review.move(review.next(), CARS[2].outline.points)  # A polygon would refuse.


def test_a_second_run_converts_only_what_is_new_or_changed(cars, orient):
    (cars / "labels_hbb/a.txt").write_text(ROWS[0] + ROWS[1])
    orient()
    first, asked = lines(cars), len(prompts())
    changed = ROWS[2] + "1" + ROWS[0][1:] + row(np.add(CARS[1].outline.bounds, (2, 0, 0, 0)))
    write_files(cars, {"labels_hbb/a.txt": changed, "labels_hbb/b.txt": ROWS[0]})
    said = orient()
    assert prompts()[asked:] == ["120", "252"]
    assert lines(cars)[1:] == ["1" + first[0][1:], first[1]] and overlap(table(cars)[0, 1:], CARS[2]) > 0.9
    assert len(lines(cars, "labels_obb/b.txt")) == 1 and "1 box went with" in said


def test_corrections_deletions_and_additions_outlast_any_change_of_the_upright_boxes(cars, orient):
    orient()
    drawn, reclassed = "1 295 212 345 208 345 248 295 252\n", "1" + lines(cars)[2][1:]
    (cars / "labels_obb/a.txt").write_text(drawn + TURNED + reclassed)
    assert "1 box stayed deleted" in orient() and lines(cars) == [drawn, TURNED, reclassed]
    moved = [row(np.add(car.outline.bounds, (3, 1, 0, 0))) for car in CARS]
    (cars / "labels_hbb/a.txt").write_text("".join([*moved, row(NOTHING)]))
    orient()
    assert sorted(lines(cars)) == sorted([TURNED, reclassed, drawn]) and len(prompts()) == 5
    (cars / "labels_hbb/a.txt").write_text("")
    orient()
    assert sorted(lines(cars)) == sorted([TURNED, reclassed, drawn])


def test_a_file_that_it_has_no_record_of_is_left(cars, orient):
    write_files(cars, {"labels_obb/a.txt": TURNED})
    assert "Passed over labels_obb/a.txt: the store has no record" in orient() and lines(cars) == [TURNED]
    shutil.rmtree(cars / ".hbb2obb-review")
    (cars / "labels_hbb/b.txt").write_text(ROWS[1])
    before = snapshot(cars)
    assert "Passed over labels_obb/a.txt, labels_obb/b.txt" in orient() and snapshot(cars) == before
    (cars / "labels_obb/a.txt").unlink()
    assert "Fitted 3 boxes" in orient()


@pytest.mark.parametrize("out", ["labels_hbb", "labels", "images", ".", "labels_hbb/more", "classes.txt"])
def test_it_refuses_to_write_among_the_datasets_own_files(cars, cli, out):
    before = snapshot(cars)
    assert cli("orient", cars, "--out", cars / out)[0] == 2 and snapshot(cars) == before


def test_restore_takes_a_run_back_with_its_records(cars, orient, cli, tmp_path):
    out, originals = tmp_path / "elsewhere", snapshot(cars)
    (cars / "labels_hbb/a.txt").write_text(ROWS[0])
    orient("--out", out)
    first = snapshot(out)
    write_files(cars, originals)
    assert "--to 2" in orient("--out", out)
    second = snapshot(out)
    status, said, _ = cli("restore", cars, "--hbb_dir", out, "--to", 2, "--yes")
    assert status == 0 and "decision" not in said and snapshot(out) == first
    orient("--out", out)
    assert snapshot(out) == second
    assert cli("restore", cars, "--hbb_dir", out, "--yes")[0] == 0
    assert (snapshot(out), snapshot(cars)) == ({}, originals)


@pytest.mark.parametrize("moment", ["fitting", "writing"])
def test_it_goes_on_after_a_kill(cars, orient, tmp_path, moment):
    victim = {"fitting": "segmenting.read_image", "writing": "batch.write_or_remove"}[moment]
    script = f"""
import os, sys
from hbb2obb_gui.cli.main import main
from hbb2obb_gui.tasks.orient import segmenting
from hbb2obb_gui.review import batch
from tests.orient.stand_in import stand_in
stand_in(setattr)
real = {victim}
{victim} = lambda path, *rest: os._exit(9) if path.stem == "b" else real(path, *rest)
main(sys.argv[1:])
"""
    out = tmp_path / "elsewhere"
    assert subprocess.run([sys.executable, "-c", script, "orient", cars, "--out", out]).returncode == 9
    assert "Fitted 5 boxes, and wrote 2 files" in orient("--out", out) and len(prompts()) == 5


def test_it_goes_on_after_ctrl_c(cars, orient, cli, monkeypatch):
    def interrupted(self, pixels, bounds, progress, fit=StandIn.fit):
        if len(bounds) == 2:
            raise KeyboardInterrupt
        return fit(self, pixels, bounds, progress)

    with monkeypatch.context() as patch:
        patch.setattr(StandIn, "fit", interrupted)
        status, _, err = cli("orient", cars)
    assert status == 1 and "again to go on" in err
    assert "Fitted 5 boxes" in orient() and len(prompts()) == 5


def test_a_region_to_ignore_stays_upright_and_is_no_failed_fit(cars, orient):
    (cars / "classes.txt").write_text("car\nDontCare\n")
    said = orient()
    assert "Fitted 4 boxes" in said and "1 box stayed upright" in said and "no mask" not in said


def test_a_folder_keeps_to_the_labels_that_it_was_made_from(cars, orient, cli):
    write_files(cars, {"mine/a.txt": ROWS[1]})
    orient("--hbb_dir", cars / "mine")
    before = snapshot(cars)
    status, _, err = cli("orient", cars)
    assert status == 2 and "was made from mine" in err and snapshot(cars) == before


def test_it_refuses_the_label_folder_of_any_split(tmp_path, cli):
    files = {
        f"{split}/{name}": None if "png" in name else ROWS[0]
        for split in ("train", "valid")
        for name in ("images/a.png", "labels/a.txt")
    }
    before = snapshot(root := write_files(tmp_path / "splits", files))
    assert cli("orient", root, "--out", root / "valid/labels")[0] == 2 and snapshot(root) == before


def test_a_faulty_upright_line_costs_no_fit(cars, orient):
    orient()
    before = lines(cars)
    (cars / "labels_hbb/a.txt").write_text(f"{ROWS[0]}0 250 80 81\n{ROWS[2]}")
    assert "Passed over images/a.png" in orient() and lines(cars) == before


def test_corrections_follow_a_remap_of_the_upright_labels(cars, orient, cli):
    orient()
    first = lines(cars)
    (cars / "labels_obb/a.txt").write_text(
        "".join([*first[:2], "1" + first[2][1:], "1 5 5 30 9 28 25 3 21\n"])
    )
    assert cli("remap", cars, "-cm", "0=1,1=0")[0] == 0
    for _ in range(2):
        orient()
        assert table(cars)[:, 0].tolist() == [1, 1, 0, 0]
    assert cli("remap", cars, "--hbb_dir", "labels_obb", "-cm", "0=1,1=0")[0] == 0
    assert "Fitted 0 boxes, and wrote 0 files" in orient()
    assert table(cars)[:, 0].tolist() == [0, 0, 1, 1]


def test_a_neighbour_inherits_no_deletion(cars, orient):
    orient()
    (cars / "labels_obb/a.txt").write_text("".join(lines(cars)[1:]))
    (cars / "labels_hbb/a.txt").write_text(
        "".join([row(CARS[0].outline.bounds * (1, 1, 0.6, 0.7), 1), *ROWS[1:]])
    )
    assert "Fitted 1 box" in orient()


def test_an_unreadable_image_is_passed_over(cars, orient):
    (cars / "images/a.png").write_bytes(picture()[:200])
    assert "Passed over images/a.png" in orient() and sorted(snapshot(cars / "labels_obb")) == ["b.txt"]


def test_a_missing_model_leaves_nothing_behind(cars, cli, monkeypatch):
    monkeypatch.setattr(OrientOptions, "load_model", REAL_LOAD)
    status, _, err = cli("orient", cars, "--sam_model", cars / "nowhere")
    assert status == 2 and "no model at" in err and not (cars / "labels_obb").exists()


def test_a_script_and_the_report_get_the_fits_by_falling_doubt(cars, orient, cli):
    orient()
    with fits(cars) as review:
        first = review.next()
        assert (first.kind, first.priority, first.box) == ("fit", 1, NOTHING) and first.reason.endswith(
            "no mask"
        )
        review.delete(first)
        review.accept(kept := review.next())
        assert overlap(kept.points, CARS[2]) > 0.9
        assert [round(each.box[0]) for each in review.findings()] == [250, 80, 80]
        report = review.report()
    assert report["images"][0]["findings"]["fit"] == 3 and report["progress"]["errors_left_high"] == 0
    text = cli("report", cars, "--hbb_dir", "labels_obb")[1]
    assert "Doubt 0.2" in text and "apart from any among the fits" in text and "likely" not in text
    assert "fit_findings" in cli("report", cars, "--hbb_dir", "labels_obb", "--format", "csv")[1]
    assert (
        "fit"
        not in json.loads(cli("report", cars, "--model", "none", "--format", "json")[1])["images"][0][
            "findings"
        ]
    )


def test_a_kept_fit_is_asked_again_once_it_is_fitted_anew(cars, orient):
    orient()
    with fits(cars) as review:
        while finding := review.next():
            review.accept(finding)
    (cars / "labels_hbb/b.txt").write_text(ROWS[0] + row(np.add(NOTHING, (2, 0, 0, 0)), 1))
    orient()
    with fits(cars) as review:
        assert [each.box[0] for each in review.findings()] == [322]


@NEEDS_TORCH
def test_the_export_loads_in_ultralytics_obb_task(cars, orient, cli, tmp_path):
    from ultralytics.data.dataset import YOLODataset

    orient()
    assert (
        cli("export", cars, "--hbb_dir", "labels_obb", "--format", "yolo", "--out", tmp_path / "obb")[0] == 0
    )
    loaded = YOLODataset(
        tmp_path / "obb/images/train", data={"names": {0: "car", 1: "van"}, "channels": 3}, task="obb"
    )
    assert [len(each["segments"]) for each in loaded.labels] == [3, 2]
    assert overlap(loaded.labels[0]["segments"][0] * SIZE, CARS[0]) > 0.9
