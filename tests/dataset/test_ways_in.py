"""However DATA is named, the same labels and the same store are found, and what isn't read is named."""

import json

import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.dataset import USUAL_LABELS, open_dataset
from hbb2obb_gui.dataset.unread_labels import labels_elsewhere
from hbb2obb_gui.review.opening import Request, begin_review
from tests.exchange.helpers import coco_text, voc_text
from tests.review.reviewing import act
from tests.support import snapshot, write_files

BOX, XML, COCO = "0 .5 .5 .2 .2\n", voc_text("b.jpg", ("cat", 10, 20, 40, 60)), coco_text(["b.jpg"], [{}])
OTHER_COCO = coco_text(["a.jpg"], [{}])
CVAT = """<annotations><version>1.1</version><image id="0" name="b.jpg" width="400" height="300">
<box label="cat" xtl="1" ytl="2" xbr="30" ybr="40"/></image></annotations>"""
VIA = json.dumps({"b.jpg1": {"filename": "b.jpg", "regions": [{"x": 1, "y": 2, "width": 30, "height": 40}]}})
NEW_BOX = 0, (50, 50, 20, 20)

# The image b.jpg, its label file, the other files, and more ways in than those two and their folders.
LAYOUTS = {
    "COCO's own": (
        "val2017/b.jpg",
        {"annotations/instances_val2017.json": COCO, "annotations/instances_train2017.json": OTHER_COCO}
        | {"annotations/person_keypoints_val2017.json": COCO, "train2017/a.jpg": None},
    ),
    "COCO's val alone": ("val2017/b.jpg", {"annotations/instances_val2017.json": COCO}),
    "Roboflow's COCO": (
        "valid/b.jpg",
        {
            "valid/_annotations.coco.json": COCO,
            "train/_annotations.coco.json": OTHER_COCO,
            "train/a.jpg": None,
        },
    ),
    "Roboflow's VOC": ("valid/b.jpg", {"valid/b.xml": XML, "train/a.jpg": None}),
    "Ultralytics": ("images/val/b.jpg", {"labels/val/b.txt": BOX, "images/train/a.jpg": None}),
    "CVAT's COCO": ("images/default/b.jpg", {"annotations/instances_default.json": COCO}),
    "darknet": ("obj/b.jpg", {"obj/b.txt": BOX, "obj.data": "train=data/x.txt", "x.txt": "data/obj/b.jpg"}),
    "a file beside the folder": ("photos/b.jpg", {"photos.json": COCO}),
    "a file for each camera": (
        "cam2/b.jpg",
        {"cam2.json": COCO, "cam1.json": coco_text(["b.jpg"], [{}, {}]), "cam1/b.jpg": None},
    ),
    "a file for each image": (
        "images/b.jpg",
        {"images/b.json": COCO, "images/a.json": OTHER_COCO, "images/a.jpg": None},
    ),
    "folders of other names": ("pictures/b.jpg", {"ground-truth/b.xml": XML}),
    "in splits": (
        "valid/img/b.jpg",
        {"valid/ann/b.xml": XML, "train/img/a.jpg": None, "train/ann/a.xml": XML},
    ),
    "a file further in": ("images/b.jpg", {"gt/v1/boxes.json": COCO}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_way_in_finds_the_same_root_and_labels(tmp_path, layout):
    image, files = LAYOUTS[layout]
    root = write_files(tmp_path / "set", {image: None} | files)
    label = root / next(iter(files))
    for data in (root, root / image, (root / image).parent, label, label.parent):
        dataset = open_dataset(data)
        assert (dataset.root, dataset.label_path(image), dataset.label_set) == (root, label, USUAL_LABELS), (
            data
        )
        assert image in dataset.iter_images() and len(dataset.read_labels(image).box_lines) == 1


def test_a_splits_folder_file_or_list_shows_that_split_alone(tmp_path):
    files = {"images/a.jpg": None, "images/b.jpg": None, "train.json": OTHER_COCO, "val.json": COCO}
    write_files(tmp_path, files | {"val.txt": "b\n"})
    for data in ("val.json", "val.txt"):
        assert list(open_dataset(tmp_path / data).iter_images()) == ["images/b.jpg"]


def test_a_neighbours_labels_are_not_a_folders_own(tmp_path):
    write_files(tmp_path, {"old/b.jpg": None, "old.json": COCO, "new/b.jpg": None})
    dataset = open_dataset(tmp_path / "new")
    assert (dataset.root, dataset.has_labels) == (tmp_path / "new", False)


def test_a_split_that_has_a_store_stays_its_root_and_both_say_so(tmp_path):
    write_files(tmp_path, {"valid/b.jpg": None, "valid/b.xml": XML})
    with open_review(tmp_path / "valid", model="none") as review:
        review.add("b.jpg", *NEW_BOX)
    write_files(tmp_path, {"train/a.jpg": None})
    dataset = open_dataset(tmp_path / "valid")
    assert dataset.root == tmp_path / "valid" and "opened apart" in dataset.notices[0]
    assert "another store in valid" in open_dataset(tmp_path).remarks()[0]


def test_all_files_of_one_image_each_are_read_and_none_takes_another_image(tmp_path):
    files = {f"annotations/{n}.json": coco_text([f"{n}.jpg"], [{}]) for n in range(130)}
    write_files(tmp_path, files | {f"images/{n}.jpg": b"" for n in range(130)} | {"images/new.jpg": None})
    dataset = open_dataset(tmp_path)
    assert sum(len(dataset.read_labels(image).box_lines) for image in dataset.iter_images()) == 130
    assert "nowhere to keep its boxes" in dataset.files.homeless("images/new.jpg")
    write_files(tmp_path, {"annotations/99.json": coco_text(["99.jpg"], [{}, {}])})
    assert len(dataset.read_labels("images/99.jpg").box_lines) == 2


def test_an_unlisted_image_goes_into_the_training_file(tmp_path):
    files = {f"images/{name}.jpg": None for name in "abc"} | {"train.json": OTHER_COCO, "val.json": COCO}
    with open_review(write_files(tmp_path, files), model="none") as review:
        review.add("images/c.jpg", *NEW_BOX)
    assert "c.jpg" in (tmp_path / "train.json").read_text() and (tmp_path / "val.json").read_text() == COCO


@pytest.mark.parametrize(
    "command",
    [
        ["report", "--model", "none"],
        ["export", "--format", "voc", "--out", "out"],
        ["split", "--among", "ann,bo", "--model", "none", "--out", "out"],
    ],
)
def test_an_unlabelled_split_stops_nothing_and_is_no_problem(cli, tmp_path, monkeypatch, command):
    files = dict.fromkeys(["val2017/a.jpg", "val2017/b.jpg", "test2017/c.jpg"])
    files["annotations/instances_val2017.json"] = COCO
    monkeypatch.chdir(tmp_path)
    status, out, said = cli(command[0], write_files(tmp_path / "set", files), *command[1:])
    assert status == 0 and "No COCO file" not in out + said


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("annotations.xml", CVAT),
        ("via.json", VIA),
        ("mine/b.txt", BOX),
        ("boxes.tsv", "b.jpg\tcat\t0\t\t7\t10\t20\t30\t40\t5\n"),
        ("train.tfrecord", b"\0"),
    ],
)
def test_labels_that_are_not_read_are_named_and_get_no_second_format(tmp_path, caplog, name, text):
    before = snapshot(write_files(tmp_path, {"images/b.jpg": None, name: text}))
    with open_review(tmp_path, model="none") as review, pytest.raises(InputError, match=name):
        review.add("images/b.jpg", *NEW_BOX)
    assert name in caplog.text
    assert snapshot(tmp_path) == before


def test_new_labels_are_begun_once_their_folder_is_named(tmp_path):
    write_files(tmp_path, {"images/a.jpg": None, "images/b.jpg": None, "annotations.xml": CVAT})
    for image, options in (("images/a.jpg", {"hbb_dir": tmp_path / "labels_hbb"}), ("images/b.jpg", {})):
        with open_review(tmp_path, model="none", **options) as review:
            review.add(image, *NEW_BOX)
    assert sorted(path.name for path in (tmp_path / "labels_hbb").iterdir()) == ["a.txt", "b.txt"]


def test_among_two_formats_only_images_with_unread_boxes_are_refused(tmp_path):
    files = {f"{name}.jpg": None for name in "abcd"} | {
        "a.txt": BOX,
        "b.xml": XML,
        "c.xml": voc_text("c.jpg"),
    }
    with open_review(write_files(tmp_path, files), model="none") as review:
        for image in ("a.jpg", "c.jpg", "d.jpg"):
            review.add(image, *NEW_BOX)
        with pytest.raises(InputError, match="Pascal VOC labels in"):
            review.add("b.jpg", *NEW_BOX)


def test_a_labelled_dataset_names_other_labels_but_no_detections_or_logs(tmp_path):
    files = {"images/b.jpg": None, "labels/b.txt": BOX, "extra/via.json": VIA, "labels_v2/b.txt": BOX}
    files |= {
        "yolo11/b.txt": "0 .5 .5 .2 .2 0.9\n",
        "README.txt": "Made 1 2 3 4 times.",
        "train.txt": "b.jpg",
    }
    files |= {"run/log.csv": "epoch,box_loss,a,b,c\n1,0.5,0.25,3,4\n"}
    text = labels_elsewhere(open_dataset(write_files(tmp_path, files))).text
    assert [name for name in files if name in text] == ["extra/via.json", "labels_v2/b.txt"]


@pytest.mark.parametrize(
    ("image", "label"),
    [("café", "caf%C3%A9"), ("a b", "a%20b"), ("9.41\u202fAM", "9.41 AM"), ("a  b ", "a b"), ("a", "a.jpg")],
)
def test_a_name_is_matched_as_tools_change_it(tmp_path, image, label):
    for folder, files in enumerate([{f"labels/{label}.txt": BOX}, {"x.json": coco_text([label], [{}])}]):
        dataset = open_dataset(write_files(tmp_path / str(folder), {f"images/{image}.jpg": None} | files))
        assert len(dataset.read_labels(f"images/{image}.jpg").box_lines) == 1
        assert (dataset.orphan_labels(), dataset.notices) == ([], [])


def test_an_exact_name_is_never_lent_to_a_similar_one(tmp_path):
    files = {f"images/{name}": None for name in ("a b.jpg", "a%20b.jpg", "c.jpg", "c.png")}
    dataset = open_dataset(write_files(tmp_path, files | {"labels/a%20b.txt": BOX, "labels/c.png.txt": BOX}))
    counts = {image: len(dataset.read_labels(image).box_lines) for image in files}
    assert list(counts.values()) == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("set.zip", b"PK", "is an archive"),
        ("x.xml", CVAT, "holds CVAT"),
        ("lone/b.xml", XML, "for no image nearby"),
    ],
)
def test_a_file_that_cannot_be_opened_gets_the_true_cause(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        open_dataset(write_files(tmp_path, {name: text}) / name)


def test_unsaved_boxes_for_a_folder_that_was_never_made_are_told_of_and_come_back(tmp_path, caplog):
    write_files(tmp_path, {"images/b.jpg": None})
    with begin_review(Request(tmp_path), print) as killed:
        act(killed, "images/b.jpg", "draw", (0, 50, 50, 20, 20))
    write_files(tmp_path, {"gt/b.xml": XML})
    open_review(tmp_path, model="none").close()
    assert "labels_hbb/b.txt wait in the store" in caplog.text and "have gone" not in caplog.text
    open_review(tmp_path, model="none", hbb_dir=tmp_path / "labels_hbb").close()
    assert (tmp_path / "labels_hbb/b.txt").read_text() == "0 50 50 20 20\n"


@pytest.mark.parametrize("neighbour", ["cats_labelled/b.xml", "labels/b.xml"])
def test_stray_labels_next_door_are_not_taken_on_a_name_in_common(tmp_path, neighbour):
    others = {"old/b.jpg": None} if neighbour.startswith("labels") else {}
    write_files(tmp_path, {"new/b.jpg": None, neighbour: XML} | others)
    assert open_dataset(tmp_path / "new").root == tmp_path / "new"


def test_a_file_that_was_once_named_hides_no_other(tmp_path):
    files = {"images/a.jpg": None, "images/b.jpg": None, "train.json": OTHER_COCO, "val.json": COCO}
    open_review(write_files(tmp_path, files), model="none", hbb_dir=tmp_path / "train.json").close()
    for data in (tmp_path / "val.json", tmp_path):
        with open_review(data, model="none") as review:
            assert len(review.boxes("images/b.jpg")) == 1


def test_one_splits_file_in_a_second_format_shows_its_own_images_and_displaces_no_import(cli, tmp_path):
    files = {"images/a.jpg": None, "images/b.jpg": None, "labels/a.txt": BOX, "labels/b.txt": BOX}
    root = write_files(tmp_path / "set", files | {"annotations/instances_val.json": COCO})
    assert list(open_dataset(root / "annotations/instances_val.json").iter_images()) == ["images/b.jpg"]
    status, out, said = cli("import", root, "--out", tmp_path / "out")
    assert status == 0 and "2 images (train 1, val 1)" in out and "instances_val.json" in said
