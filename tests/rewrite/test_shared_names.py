"""Whatever is done to the names file, the other labels that read it keep their classes."""

import json
import random

import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.dataset.names.choice import read_names
from tests.orient.conftest import cars, orient  # noqa: F401
from tests.support import make_link, snapshot, write_files
from tests.window.conftest import launch  # noqa: F401

ANIMALS = ["cat", "dog", "fox"]
ROWS = "0 50 50 20 20\n1 150 50 20 20\n2 250 50 20 20\n"
SWAP, JOIN = ("--class_map", "0=1,1=0,2=2"), ("--class_map", "cat=0,dog=0,fox=1")
DROP = "--class_map", "fox=0", "--drop_unlisted"
BASE = {"images/a.png": None, "classes.txt": "cat\ndog\nfox\n"}
_BOX = "<bndbox><xmin>{}</xmin><ymin>9</ymin><xmax>{}</xmax><ymax>40</ymax></bndbox>"
_OBJECT = f"<object><name>{{}}</name>{_BOX}</object>"
_PLACES = [(name, 10 + 50 * at, 40 + 50 * at) for at, name in enumerate(ANIMALS)]
OWN = {
    "voc/a.xml": f"<annotation>{''.join(_OBJECT.format(*each) for each in _PLACES)}</annotation>",
    "labelme/a.json": json.dumps(
        {
            "shapes": [
                {"label": n, "shape_type": "rectangle", "points": [[a, 9], [b, 40]]} for n, a, b in _PLACES
            ]
        }
    ),
    "coco/all.json": json.dumps(
        {
            "images": [{"id": 1, "file_name": "a.png", "width": 400, "height": 300}],
            "annotations": [
                {"id": at, "image_id": 1, "category_id": at, "bbox": [50 * at, 9, 30, 30]} for at in (1, 2, 3)
            ],
            "categories": [{"id": at, "name": name} for at, name in enumerate(ANIMALS, 1)],
        }
    ),
    "mine/a.txt": ROWS,
}


def meaning(root, file, names="classes.txt"):
    """As any trainer reads it."""
    by_id = read_names(root / names)
    return [by_id.get(int(line.split()[0])) for line in (root / file).read_text().splitlines()]


@pytest.mark.parametrize(
    ("own", "remap"),
    [
        ("voc/a.xml", SWAP),
        ("coco/all.json", JOIN),
        ("labelme/a.json", DROP),
        ("mine/a.txt", SWAP),
        ("mine/a.txt", DROP),
    ],
)
def test_the_other_labels_keep_their_classes_and_restore_gives_the_bytes_back(cli, tmp_path, own, remap):
    others = {"labels/a.txt": ROWS, "labels/gone.txt": "1 9 9 5 5\n", "team/bo/a.txt": "2 1 1 9 1 9 9 1 9\n"}
    root = write_files(tmp_path / "data", BASE | others | {own: OWN[own]})
    before, chosen = snapshot(root), ("--hbb_dir", (root / own).parent)
    assert cli("remap", root, *chosen, *remap, "--dry_run")[0] == 0 and snapshot(root) == before
    assert cli("remap", root, *chosen, *remap)[0] == 0 and snapshot(root) != before
    assert [meaning(root, file) for file in others] == [ANIMALS, ["dog"], ["fox"]]
    status, _, err = cli("restore", root, *chosen, "--yes")
    assert (status, err, snapshot(root)) == (0, "", before)


def test_a_joined_class_goes_once_no_labels_use_it(cli, tmp_path):
    root = write_files(tmp_path / "data", BASE | {"labels/a.txt": ROWS, "bo/a.txt": ROWS})
    _, out, err = cli("remap", root, *JOIN)
    assert "1 label file in bo" in out and "The names keep 2 dog, for bo" in err
    assert meaning(root, "labels/a.txt") == ["cat", "cat", "fox"]
    cli("remap", root, "--hbb_dir", "bo", *JOIN)
    assert (root / "classes.txt").read_text() == "cat\nfox\n"
    assert meaning(root, "bo/a.txt") == meaning(root, "labels/a.txt") == ["cat", "cat", "fox"]


def test_what_has_other_names_or_no_classes_is_left_alone(cli, tmp_path):
    alone = {
        "own/a.txt": ROWS,
        "own/classes.txt": "a\nb\nc\n",
        "runs/found/a.txt": "0 50 50 20 20 0.9\n",
        "visdrone/a.txt": "1,50,20,20,1,4,0,0\n",
        "corners/a.txt": "1 20 60 80 2\n90 20 160 80 2\n200 20 260 80 0\n",
        "logs/flight.txt": ROWS,
    }
    root = write_files(tmp_path / "data", BASE | alone | {"labels/a.txt": ROWS})
    make_link(root / "again", "labels")
    assert cli("remap", root, *SWAP)[0] == 0
    assert {file: (root / file).read_text() for file in alone} == alone
    assert meaning(root, "labels/a.txt") == ANIMALS


def test_every_split_and_labels_with_scores_follow_a_data_yaml(cli, tmp_path):
    files = {"data.yaml": "train: images/train\nval: images/val\nnames: [cat, dog, fox]\n"}
    for split in ("train", "val"):
        files |= {f"images/{split}/a.png": None, f"labels/{split}/a.txt": ROWS}
        files[f"labels_bo/{split}/a.txt"] = ROWS.replace("\n", " 0.9\n")
    root = write_files(tmp_path / "data", files | {"labels_bo/classes.txt": BASE["classes.txt"]})
    assert cli("remap", root / "data.yaml", *SWAP)[0] == 0
    for names in ("data.yaml", "labels_bo/classes.txt"):
        assert (
            meaning(root, "labels_bo/train/a.txt", names)
            == meaning(root, "labels_bo/val/a.txt", names)
            == ANIMALS
        )


@pytest.mark.parametrize(
    ("files", "options", "words"),
    [
        (
            {"data/classes.txt": "cat\ndog\nfox\n", "data/labels/b.txt": b"\0\0\0\0\0\0\x01"},
            (),
            "is not text",
        ),
        ({}, (), "Class 0 has no name there"),
        (
            {"names.txt": "cat\ndog\nfox\n", "more/a.txt": ROWS},
            ("--map_path", "../names.txt"),
            "lies outside",
        ),
        (
            {"data/data.yaml": "names: [cat, dog, fox]", "data/labels/classes.txt": "a\nb\nc"},
            (),
            "other names",
        ),
    ],
)
def test_labels_that_cannot_follow_stop_the_remap(cli, tmp_path, files, options, words):
    both = {"images/a.png": None, "images/b.png": None, "labels/a.txt": ROWS, "voc/a.xml": OWN["voc/a.xml"]}
    root = write_files(tmp_path / "data", both)
    before = snapshot(write_files(tmp_path, files))
    status, _, err = cli("remap", root, "--hbb_dir", "voc", *options, *SWAP)
    assert (status, snapshot(tmp_path)) == (2, before) and words in err


@pytest.mark.parametrize("other", ["mine/a.txt", "voc/a.xml"])
def test_the_other_labels_decisions_and_later_work_follow_a_remap_and_its_restore(cli, tmp_path, other):
    root = write_files(tmp_path / "data", BASE | {"labels/a.txt": ROWS, other: OWN[other]})

    def theirs():
        return open_review(root, hbb_dir=(root / other).parent, model="none")

    def state():
        with theirs() as review:
            report, names = review.report(), read_names(root / "classes.txt")
            classes = [names[box.class_id] for box in review.boxes("images/a.png")]
            return (
                classes,
                report["progress"]["images_checked"],
                report["work"]["added"],
                report["work"]["reclassed"],
            )

    with theirs() as review:
        review.mark_checked("images/a.png")
    cli("remap", root, *SWAP)
    assert state() == (ANIMALS, 1, 0, 0)
    with theirs() as review:
        review.add("images/a.png", 0, (300, 200, 20, 20))
        review.mark_checked("images/a.png")
    assert cli("restore", root, "--yes")[0] == 0
    assert (root / "classes.txt").read_text() == BASE["classes.txt"]
    assert state() == ([*ANIMALS, "dog"], 1, 1, 0)


def test_no_series_of_remaps_and_restores_changes_the_other_labels(cli, tmp_path):
    rng, root = random.Random(0), write_files(tmp_path / "data", BASE | {"labels/a.txt": ROWS})
    cli("remap", root, *SWAP)
    write_files(root, {"later/a.txt": ROWS})
    for step in range(1, 15):
        ids = list(read_names(root / "classes.txt"))
        if rng.random() < 0.5:
            cli("remap", root, "--class_map", ",".join(f"{each}={rng.choice(ids)}" for each in ids))
        else:
            cli("restore", root, "--to", rng.randrange(step), "--yes")
        assert meaning(root, "later/a.txt") == ["dog", "cat", "fox"]


def test_a_second_annotators_joined_class_meets_ours(cli, tmp_path):
    root = write_files(tmp_path / "data", BASE | {"labels/a.txt": ROWS, "bo/a.txt": ROWS})
    open_review(root, predictions=root / "bo").close()
    cli("remap", root, *JOIN)
    with open_review(root) as review:
        assert [box.kind for box in review.boxes("images/a.png")] == ["matched"] * 3


def test_fits_keep_their_class_until_orient_takes_the_joined_one(cars, orient, cli):  # noqa: F811
    orient()
    cli("remap", cars, "--class_map", "car=1,van=0")
    assert meaning(cars, "labels_obb/b.txt") == ["car", "van"] and "5 boxes needed nothing" in orient()
    cli("remap", cars, "--class_map", "car=0,van=0")
    assert meaning(cars, "labels_obb/b.txt") == ["car", "van"]
    assert "4 boxes took the upright box's new class" in orient()
    assert cli("restore", cars, "--yes")[0] == 0 and "Fitted 0 boxes" in orient()
    assert meaning(cars, "labels_obb/b.txt") == meaning(cars, "labels_hbb/b.txt") == ["car", "van"]


def test_the_class_editor_asks_before_it_renames_other_labels(launch, tmp_path):  # noqa: F811
    root = write_files(tmp_path / "data", BASE | {"labels/a.txt": ROWS, "voc/a.xml": OWN["voc/a.xml"]})
    me, before = launch(root, "--hbb_dir", "voc", "--model", "none"), snapshot(root)
    me.menu("classes")
    editor = me.dialog()
    editor.table.cell(1, 2).setText("wolf")
    me.push("Write classes.txt", editor)
    assert "labels in labels read these names too, and there dog would become wolf" in editor.error.text()
    assert snapshot(root) == before
    me.push("Write them for all", editor)
    assert meaning(root, "labels/a.txt") == ["cat", "wolf", "fox"] and not editor.write_for_all.isVisible()


def test_a_restore_keeps_a_name_that_other_labels_have_come_to_use(launch, cli, tmp_path):  # noqa: F811
    root = write_files(tmp_path / "data", BASE | {"labels/a.txt": ROWS, "bo/a.txt": ROWS})
    me = launch(root, "--model", "none")
    me.menu("classes")
    editor = me.dialog()
    for name in ("elk", "yak"):
        editor.new_name.setText(name)
        me.push("Add", editor)
    me.push("Write classes.txt", editor)
    me.vanish()
    write_files(root, {"bo/a.txt": ROWS + "4 9 9 5 5\n"})
    assert cli("restore", root, "--yes")[0] == 0
    assert (root / "classes.txt").read_text().split() == meaning(root, "bo/a.txt") == [*ANIMALS, "yak"]


@pytest.mark.parametrize("folder", ["runs/detect/predict/labels", "dets", "predictions_v2"])
def test_a_detectors_output_keeps_its_ids_though_it_has_no_scores(cli, tmp_path, folder):
    root = write_files(tmp_path, BASE | {"labels/a.txt": ROWS, f"{folder}/a.txt": ROWS})
    status, _, said = cli("remap", root, *SWAP)
    assert (status, (root / folder / "a.txt").read_text()) == (0, ROWS) and folder in said
    assert meaning(root, "labels/a.txt") == ANIMALS


def test_a_names_file_that_was_named_for_one_folder_is_not_the_others(cli, tmp_path):
    files = {"labels/a.txt": ROWS, "mine/a.txt": ROWS, "birds.txt": "owl\nhen\ntit\n"}
    root = write_files(tmp_path, BASE | files)
    assert cli("remap", root, "--hbb_dir", "mine", "--map_path", "birds.txt", *SWAP)[0] == 0
    assert meaning(root, "mine/a.txt", "birds.txt") == ["owl", "hen", "tit"]
    assert meaning(root, "labels/a.txt") == ANIMALS
