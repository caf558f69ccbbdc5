"""Only labelled images go to training, with the labels that were reviewed, saved and up to date."""

import shutil

import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.dataset import merge_datasets
from tests.exchange.helpers import boxes_of, coco_text, names_in, pets, stills, voc_text
from tests.orient.conftest import cars as cars
from tests.orient.conftest import orient as orient
from tests.orient.stand_in import NOTHING, ROWS, row
from tests.support import snapshot, write_files

BOX = "0 .5 .5 .2 .2\n"
IMAGES = dict.fromkeys(["images/a.jpg", "images/empty.jpg", "images/unseen.jpg"])
HALF_LABELLED = {
    "yolo": {"labels/a.txt": BOX, "labels/empty.txt": "", "classes.txt": "cat"},
    "voc": {
        "Annotations/a.xml": voc_text("a.jpg", ("cat", 1, 2, 30, 40)),
        "Annotations/empty.xml": voc_text("empty.jpg"),
    },
    "coco": {"annotations.json": coco_text(["a.jpg", "empty.jpg"], [{}])},
    "marked coco": {
        "annotations.json": coco_text(
            ["a.jpg", "empty.jpg", {"file_name": "unseen.jpg", "unlabelled": True}], [{}]
        )
    },
}


@pytest.fixture
def export(cli, tmp_path):
    """Gives each exported image's number of boxes, or None for no labels; and the warnings or the error."""

    def run(root, *options, kind="yolo"):
        shutil.rmtree(out := tmp_path / "out", ignore_errors=True)
        status, _, said = cli("export", root, "--format", kind, "--out", out, *options)
        assert (status, out.exists()) in ((0, True), (2, False)), said
        found = {} if status else boxes_of(out)
        return {name[:-4]: None if boxes is None else len(boxes) for name, boxes in found.items()}, said

    return run


@pytest.mark.parametrize("form", HALF_LABELLED)
def test_an_unlabelled_image_is_left_out_and_an_empty_one_stays(export, tmp_path, form):
    root = write_files(tmp_path / "data", IMAGES | HALF_LABELLED[form])
    for kind in ("yolo", "coco", "voc"):
        found, said = export(root, kind=kind)
        assert found.keys() == {"a", "empty"} and "background: 1 (images/unseen.jpg)" in said
    assert export(root, "--unlabelled")[0] == {"a": 1, "empty": 0, "unseen": None}
    with open_review(root, model="none") as review:
        review.mark_checked("images/unseen.jpg")
    assert export(root)[0] == {"a": 1, "empty": 0, "unseen": 0}


def test_a_checked_image_stays_if_its_empty_file_is_lost_but_not_if_its_boxes_are(export, tmp_path):
    root = write_files(stills(tmp_path / "data", 2), {"images/unseen.jpg": None})
    with open_review(root, model="none") as review:
        for name in ("1", "unseen"):
            review.mark_checked(f"images/{name}.jpg")
    for name in ("1", "unseen"):
        (root / f"labels/{name}.txt").unlink()
    assert export(root)[0] == {"0": 1, "unseen": 0}


def test_a_folder_that_no_coco_file_covers_is_unlabelled_but_a_broken_file_is_an_error(export, tmp_path):
    files = {"train2017/a.jpg": None, "val2017/b.jpg": None, "test2017/c.jpg": None}
    for split, image in (("train", "a.jpg"), ("val", "b.jpg")):
        files[f"annotations/instances_{split}2017.json"] = coco_text([image], [{}])
    root = write_files(tmp_path / "data", files)
    assert export(root)[0] == {"a": 1, "b": 1}
    assert export(root, "--unlabelled")[0] == {"a": 1, "b": 1, "c": None}
    found, said = export(
        write_files(root, {"annotations/instances_val2017.json": coco_text(["b.jpg"], [{}])[:-3]})
    )
    assert not found and "instances_val2017.json" in said


def test_an_import_keeps_unlabelled_images_where_no_trainer_reads_them(cli, export, tmp_path):
    files = IMAGES | HALF_LABELLED["voc"] | {"ImageSets/Main/val.txt": "unseen\n"}
    source, data = write_files(tmp_path / "voc", files), tmp_path / "data"
    assert cli("import", source, "--out", data)[0] == 0
    assert (
        names_in(data, "unlabelled") == ["unseen.jpg"]
        and "unlabelled" not in (data / "data.yaml").read_text()
    )
    with open_review(data, model="none") as review:
        review.add("images/unlabelled/val/unseen.jpg", 0, (50, 50, 20, 20))
    assert export(data)[0]["unseen"] == 1 and names_in(tmp_path / "out", "val") == ["unseen.jpg"]
    assert cli("import", source, "--out", tmp_path / "all", "--unlabelled")[0] == 0
    assert names_in(tmp_path / "all", "val") == ["unseen.jpg"]


def test_done_is_what_the_report_counts(export, tmp_path):
    root = stills(tmp_path / "data", 5)
    assert "No image of" in export(root, "--only", "done")[1]
    with open_review(root, model="none") as review:
        review.mark_checked("images/0.jpg")
        review.mark_checked("images/4.jpg")
        review.add("images/4.jpg", 1, (50, 50, 20, 20))  # The check was of other boxes.
    found, said = export(root, "--only", "done")
    assert found.keys() == {"0"} and "aren't done, left out: 4" in said
    seen, extra = "0 .5 .5 .2 .2 .9\n", "0 .1 .1 .1 .1 .9\n"
    write_files(root, {"found/1.txt": seen, "found/2.txt": seen + extra, "found/3.txt": seen + extra})
    with open_review(root, predictions=root / "found") as review:
        review.reject(*review.findings("images/2.jpg"))
        review.flag(*review.findings("images/3.jpg"))
        assert review.report()["progress"]["images_done"] == 3
    assert export(root, "--only", "done")[0].keys() == {"0", "1", "2"}
    with pytest.warns(UserWarning):
        merge_datasets([root], tmp_path / "merged", only_done=True)
    assert boxes_of(tmp_path / "merged").keys() == {"0.jpg", "1.jpg", "2.jpg"}


def test_the_reviewed_folder_is_exported_and_merged_and_two_need_a_choice(cli, export, tmp_path):
    root = write_files(stills(tmp_path / "data", 1), {"second/0.txt": BOX})
    with open_review(root, model="none", hbb_dir=root / "second") as review:
        review.add("images/0.jpg", 1, (50, 50, 20, 20))
    found, said = export(root)
    assert found == {"0": 2} and "those of second" in said
    assert export(root, "--hbb_dir", "labels")[0] == {"0": 1}
    assert "4 boxes" in cli("merge", root, pets(tmp_path / "B"), "--out", tmp_path / "both")[1]
    with open_review(root, model="none") as review:
        review.mark_checked("images/0.jpg")
    found, said = export(root)
    assert not found and "were reviewed: labels, second" in said
    with pytest.raises(ValueError, match="were reviewed: labels, second"):
        merge_datasets([root], tmp_path / "merged")
    with pytest.warns(UserWarning):
        merge_datasets([root], tmp_path / "merged", hbb_dirs={root: "second"})
    assert len(boxes_of(tmp_path / "merged")["0.jpg"]) == 2
    shutil.rmtree(root / "second")
    assert export(root)[0] == {"0": 1}


@pytest.mark.parametrize("undone", [False, True])
def test_a_deletion_alone_is_a_review_too(export, tmp_path, undone):
    root = write_files(stills(tmp_path / "data", 1), {"second/0.txt": BOX})
    with open_review(root, model="none", hbb_dir=root / "second") as review:
        review.delete(review.boxes("images/0.jpg")[0])
        assert not undone or review.undo()
    assert ("those of second" in export(root)[1]) != undone


def test_a_folder_that_was_only_opened_is_not_taken_for_the_reviewed_one(export, tmp_path):
    root = write_files(tmp_path / "data", IMAGES | HALF_LABELLED["voc"] | {"second/a.txt": BOX * 3})
    with open_review(root, model="none") as review:
        review.add("images/a.jpg", 0, (50, 50, 20, 20))
    assert export(root, "--hbb_dir", "second")[0] == {"a": 3}
    assert export(root)[0] == {"a": 2, "empty": 0}


def test_one_splits_folder_names_the_usual_labels_of_all(export, tmp_path):
    files = {"train/images/a.jpg": None, "valid/images/b.jpg": None}
    root = write_files(tmp_path / "data", files | {"train/labels/a.txt": BOX, "valid/labels/b.txt": BOX})
    open_review(root, model="none").close()
    assert export(root, "--hbb_dir", "train/labels")[0] == {"a": 1, "b": 1}


def test_a_coco_file_that_was_reviewed_alone_is_exported_with_the_others(export, tmp_path):
    files = {f"annotations/{name}.json": coco_text([f"{name}.jpg"], [{}]) for name in "ab"}
    root = write_files(tmp_path / "data", files | dict.fromkeys(["images/a.jpg", "images/b.jpg"]))
    with open_review(root / "annotations/b.json", model="none") as review:
        review.add("images/b.jpg", 0, (90, 90, 20, 20))
    assert export(root)[0] == {"a": 1, "b": 2}


def test_unsaved_edits_stop_an_export(export, tmp_path):
    root = stills(tmp_path / "data", 1)
    with open_review(root, model="none") as review:
        review.add("images/0.jpg", 1, (50, 50, 20, 20))
        found, said = export(root)
        assert not found and "unsaved changes to 1 image: images/0.jpg" in said
    assert export(root)[0] == {"0": 2}


@pytest.mark.parametrize(
    "upright",
    [
        ROWS[:2],
        [*ROWS[:2], "1" + ROWS[2][1:]],
        [*ROWS[:2], row((124, 220, 60, 70))],
        [*ROWS, row(NOTHING)],
        None,
    ],
    ids=["deleted", "reclassed", "moved", "added", "file deleted"],
)
def test_fits_that_no_longer_follow_their_upright_boxes_are_refused(
    cli, export, cars, orient, tmp_path, upright
):
    orient()
    assert export(cars, "--hbb_dir", "labels_obb")[0] == {"a": 3, "b": 2}
    if upright:
        write_files(cars, {"labels_hbb/a.txt": "".join(upright)})
    else:
        (cars / "labels_hbb/a.txt").unlink()
    before = snapshot(cars)
    found, said = export(cars, "--hbb_dir", "labels_obb")
    assert not found and "images/a.png. Run `hbb2obb-review orient` again" in said
    merged = cli(
        "merge", cars, pets(tmp_path / "B", stem="c"), "-hd", f"{cars}=labels_obb", "--out", tmp_path / "m"
    )
    assert merged[0] == 2 and "orient` again" in merged[2] and snapshot(cars) == before
    orient()
    assert export(cars, "--hbb_dir", "labels_obb")[0].get("a") == (upright and len(upright))


def test_orient_is_no_review_and_a_corrected_fit_is_up_to_date(export, cars, orient, tmp_path):
    orient()
    export(cars)
    assert "task: obb" not in (tmp_path / "out/data.yaml").read_text()
    with open_review(cars, model="none", hbb_dir=cars / "labels_obb") as review:
        first, second, _ = review.boxes("images/a.png")
        review.delete(first)
        review.set_class(second, 1)
    assert export(cars)[0] == {"a": 2, "b": 2}


def test_a_folder_that_was_opened_last_or_has_gone_needs_a_choice(export, tmp_path):
    root = write_files(stills(tmp_path / "data", 1), {"second/0.txt": BOX})
    open_review(root, model="none", hbb_dir="second").close()
    assert "Nobody has reviewed labels, and the dataset was last used with second" in export(root)[1]
    with pytest.raises(ValueError, match="Name the one to use with `hbb_dirs`"):
        merge_datasets([root], tmp_path / "merged")
    open_review(root, model="none").close()
    assert export(root)[0] == {"0": 1}
    with open_review(root, model="none", hbb_dir="second") as review:
        review.add("images/0.jpg", 1, (50, 50, 20, 20))
    open_review(root, model="none").close()
    shutil.rmtree(root / "second")
    assert "Nobody has reviewed labels, and the dataset was last used with second" in export(root)[1]


def test_fits_that_were_all_kept_are_done(export, cars, orient):
    orient()
    with open_review(cars, hbb_dir="labels_obb") as review:
        for finding in review.findings("images/a.png"):
            review.accept(finding)
    assert export(cars, "--only", "done")[0] == {"a": 3}


@pytest.mark.parametrize("made_by", ["orient", "another program"])
def test_an_oriented_box_whose_upright_one_was_deleted_is_refused_until_it_is_checked(
    export, cars, orient, made_by
):
    if made_by == "orient":
        orient()
    # A correction, which `orient` leaves.
    write_files(cars, {"labels_obb/a.txt": "0 50 40 125 80 110 105 35 65\n"})
    with open_review(cars, model="none") as review:
        review.delete(review.boxes("images/a.png")[0])
    if made_by == "orient":
        orient()
    found, said = export(cars, "--hbb_dir", "labels_obb")
    assert not found and "images/a.png" in said
    with open_review(cars, model="none", hbb_dir="labels_obb") as review:
        review.mark_checked("images/a.png")
    assert export(cars, "--hbb_dir", "labels_obb")[0]["a"] == 1


def test_an_image_left_out_among_the_upright_boxes_is_left_out_of_the_fits(export, cars, orient):
    orient()
    with open_review(cars, model="none") as review:
        review.leave_out("images/b.png")
    assert export(cars, "--hbb_dir", "labels_obb")[0] == {"a": 3}
