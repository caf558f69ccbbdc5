"""What lies around a dataset, or in it, is taken for its labels and splits only on good evidence."""

import json

import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.core.paths import STORE_FOLDER
from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.dataset.unread_labels import labels_elsewhere, refusal_to_label
from tests.exchange.helpers import coco_text, names_in, voc_text
from tests.support import write_files

BOX, NEW_BOX = "0 .5 .5 .2 .2\n", (0, (50, 50, 20, 20))
XML_A, XML_B = (voc_text(name, ("cat", 10, 20, 40, 60)) for name in ("a.jpg", "b.jpg"))
COCO_A, COCO_B = (coco_text([name], [{}]) for name in ("a.jpg", "b.jpg"))
COCO = {"train2017/a.jpg": None, "annotations/instances_train2017.json": COCO_A}
COCO |= {"val2017/b.jpg": None, "annotations/instances_val2017.json": COCO_B}
VOC = {"images/a.jpg": None, "images/b.jpg": None, "annotations/a.xml": XML_A, "annotations/b.xml": XML_B}
DARKNET = {"data/obj/a.jpg": None, "data/obj/b.jpg": None, "data/obj/a.txt": BOX, "data/obj/b.txt": BOX}


def seen(data):
    """Each image's number of boxes, and its split."""
    dataset = open_dataset(data)
    return [
        (len(dataset.read_labels(each).box_lines), dataset.split_of(each)) for each in dataset.iter_images()
    ]


@pytest.mark.parametrize(
    "neighbours",
    [
        {"cars_yolo/train/images/a.jpg": None, "cars_yolo/train/labels/a.txt": BOX},
        {"Dropbox/work/a.xml": XML_A},
        {"coco-stuff/all.json": COCO_B},
        {"test_plan.txt": "a\nbuy a camera\n"},
    ],
)
def test_unrelated_neighbours_leave_a_folder_its_own_root(tmp_path, neighbours):
    write_files(tmp_path, {"frames/a.jpg": None} | neighbours)
    assert (open_dataset(tmp_path / "frames").root, seen(tmp_path / "frames")) == (
        tmp_path / "frames",
        [(0, None)],
    )


def test_labels_in_downloads_are_read_but_the_store_stays_with_the_images(tmp_path):
    files = {"pics/a.jpg": None, "pics.json": COCO_A, "other.json": COCO_B}
    top = write_files(tmp_path / "Downloads", files | {"cars/images/a.jpg": None, "cars/labels/a.txt": BOX})
    with open_review(top / "pics", model="none") as review:
        review.add("a.jpg", *NEW_BOX)
    assert [path.parent.name for path in top.rglob(STORE_FOLDER)] == ["pics"]
    assert seen(top / "pics") == seen(top / "pics.json") == [(2, None)]


@pytest.mark.parametrize(
    ("files", "part", "expected"),
    [
        (COCO, "val2017", [(1, "val")]),
        ({"pics/a.jpg": None, "gt/a.xml": XML_A}, "pics", [(1, None)]),
        (DARKNET | {"data/test.txt": "data/obj/b.jpg"}, "data/obj", [(1, None), (1, "test")]),
    ],
)
def test_a_part_with_a_store_has_its_datasets_labels_and_splits(tmp_path, files, part, expected):
    (write_files(tmp_path, files) / part / STORE_FOLDER).mkdir()
    assert (open_dataset(tmp_path / part).root, seen(tmp_path / part)) == (tmp_path / part, expected)


def test_a_part_with_a_store_begins_no_labels_beside_its_datasets_unread_ones(tmp_path):
    (
        write_files(tmp_path, {"pics/a.jpg": None, "Annotations/x/a.xml": XML_A}) / "pics" / STORE_FOLDER
    ).mkdir()
    write_files(tmp_path, {"Annotations/y/a.xml": XML_A})
    assert "Pascal VOC labels" in refusal_to_label(open_dataset(tmp_path / "pics"), "a.jpg", None)


@pytest.mark.parametrize("first", ["VOCdevkit", "VOCdevkit/VOC2007"])
def test_a_folder_around_one_dataset_shares_its_store(tmp_path, first):
    write_files(tmp_path / "VOCdevkit/VOC2007", VOC)
    (tmp_path / first / STORE_FOLDER).mkdir()
    for data in ("VOCdevkit", "VOCdevkit/VOC2007", "VOCdevkit/VOC2007/annotations"):
        assert (open_dataset(tmp_path / data).root, seen(tmp_path / data)) == (
            tmp_path / first,
            [(1, None)] * 2,
        )


@pytest.mark.parametrize("labels", [{"val/b.xml": XML_B}, {"val/_annotations.coco.json": COCO_B}])
def test_a_split_in_another_format_opens_with_its_own_labels(tmp_path, labels):
    write_files(tmp_path, {"train/a.jpg": None, "train/a.txt": BOX, "val/b.jpg": None} | labels)
    assert seen(tmp_path / "val") == [(1, "val")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("metadata.jsonl", json.dumps({"file_name": "images/a.jpg", "text": "a box, 10 20 30 40"})),
        ("sparse/images.txt", "# POINTS2D[] as (X, Y)\n1 0.8 0.1 0.5 -0.1 -0.7 1.0 3.7 1 a.jpg\n"),
        ("labels.csv", "image,healthy,rust,scab,mixed\na.jpg,0,0,1,0\n"),
        ("geo.csv", "name,lat,lon,alt,yaw,region\na.jpg,47.1,8.2,400,10,north\n"),
        ("embeddings.parquet", b"PAR1"),
    ],
)
def test_other_data_on_the_images_forbids_no_labels(tmp_path, name, text):
    dataset = open_dataset(write_files(tmp_path, {"images/a.jpg": None, name: text}))
    assert refusal_to_label(dataset, "images/a.jpg", None) is None


def test_labels_without_scores_are_no_detectors_for_their_name_alone(tmp_path):
    assert seen(write_files(tmp_path / "1", {"images/a.jpg": None, "gt/det_train.json": COCO_A})) == [
        (1, "train")
    ]
    dataset = open_dataset(write_files(tmp_path / "2", {"images/a.jpg": None, "outputs/a.xml": XML_A}))
    assert refusal_to_label(dataset, "images/a.jpg", None)


def test_one_splits_file_does_not_call_the_others_unread(tmp_path):
    dataset = open_dataset(write_files(tmp_path, COCO) / "annotations/instances_val2017.json")
    assert labels_elsewhere(dataset).text == ""


@pytest.mark.parametrize(
    "files",
    [
        VOC | {"train.txt": "a\n", "dev.txt": "b\n"},
        VOC | {"metadata.csv": "file_name,split\na.jpg,train\nb.jpg,val\n"},
        VOC | {"val.csv": ",image_id\n0,b\n"},
        VOC | {"val.txt": "annotations/b.xml\n", "eval_errors.txt": "a.jpg\n"},
        VOC | {"two.txt": "./images/b.jpg", "config/cats.yaml": "path: ..\nval: two.txt\nnames: [cat]\n"},
        {"WIDER_train/a.jpg": None, "WIDER_val/b.jpg": None},
        {"images/f 0.jpg": None, "images/f 1.jpg": None, "val.txt": "f 1\n"},
        {"images/a.jpg": None, "images/b, c.jpg": None, "val.txt": "images/b, c.jpg\n"},
        DARKNET | {"data/two.txt": "data/obj/b.jpg", "cfg/obj.data": "valid = data/two.txt\n"},
        DARKNET
        | {"data/train.txt": "data/obj/a.jpg", "data/two.txt": "data/obj/b.jpg"}
        | {"data/a.data": "train = /voc/train.txt", "data/obj.data": "train=train.txt\nvalid=two.txt"},
    ],
)
def test_more_ways_to_hold_an_image_out(tmp_path, files):
    assert [split or "train" for _, split in seen(write_files(tmp_path, files))] == ["train", "val"]


def test_a_lone_test_split_is_still_test_after_an_export(cli, tmp_path):
    write_files(tmp_path / "set", {"train/a.jpg": None, "test/b.jpg": None, "test/b.xml": XML_B})
    assert cli("export", tmp_path / "set/test", "--format", "yolo", "--out", tmp_path / "out")[0] == 0
    assert seen(tmp_path / "out") == [(1, "test")]


@pytest.mark.parametrize(
    ("files", "source"),
    [
        (COCO, "val2017"),
        ({"images/train/a.jpg": None, "images/val/b.jpg": None, "labels/val/b.txt": BOX}, "labels/val"),
        (VOC | {"trainval.txt": "a\nb\n", "val.txt": "b\n"}, "annotations/b.xml"),
        (
            DARKNET | {"data/two.txt": "data/obj/b.jpg", "cfg/obj.data": "valid = data/two.txt\n"},
            "cfg/obj.data",
        ),
    ],
)
def test_an_import_takes_any_part_that_a_review_takes(cli, tmp_path, files, source):
    assert cli("import", write_files(tmp_path / "set", files) / source, "--out", tmp_path / "out")[0] == 0
    assert [name.rpartition("/")[2] for name in names_in(tmp_path / "out", "val")] == ["b.jpg"]


def test_every_folders_own_file_is_read_however_many_there_are(tmp_path):
    files = {
        f"{number}/{name}": text
        for number in range(210)
        for name, text in (("a.jpg", b""), ("x.json", COCO_A))
    }
    assert seen(write_files(tmp_path, files)) == [(1, None)] * 210


def test_a_splits_file_may_lie_in_a_folder_of_its_own(tmp_path):
    files = {"images/a.jpg": None, "annotations/train.json": COCO_A}
    files |= {"images/b.jpg": None, "annotations/val/boxes.json": COCO_B}
    assert seen(write_files(tmp_path, files)) == [(1, "train"), (1, "val")]


def test_a_file_that_is_named_after_its_image_takes_no_other(tmp_path):
    dataset = open_dataset(write_files(tmp_path, {"a.jpg": None, "b.jpg": None, "a.jpg.json": COCO_A}))
    assert dataset.files.homeless("b.jpg")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "output.manifest",
            '{"source-ref": "s3://x/a.jpg", "b": [{"left": 10, "top": 20, "w": 30, "h": 40}]}',
        ),
        (
            "train.yaml",
            "- boxes:\n  - {x_max: 75.2, x_min: 70.1, y_max: 35.5, y_min: 25.1}\n  path: ./a.jpg\n",
        ),
        ("data.json", '{"a.jpg": [{"x": 10, "y": 20, "w": 30, "h": 40}]}'),
    ],
)
def test_boxes_in_an_unknown_form_forbid_new_labels(tmp_path, name, text):
    dataset = open_dataset(write_files(tmp_path, {"a.jpg": None, name: text}))
    assert name in refusal_to_label(dataset, "a.jpg", None)
