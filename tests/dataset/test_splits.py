"""A review, `import` and `export` agree on each image's split."""

import json

import pytest

from hbb2obb_gui.dataset.dataset import open_dataset
from tests.exchange.helpers import coco_text, names_in, voc_text
from tests.support import write_files

CAT, BOX = ("cat", 10, 20, 40, 60), "0 .5 .5 .2 .2\n"


def voc(images, annotations):
    """a.jpg and b.jpg, with their files."""
    files = {f"{images}/{name}.jpg": None for name in "ab"}
    return files | {f"{annotations}/{name}.xml": voc_text(f"{name}.jpg", CAT) for name in "ab"}


def coco(*names):
    return coco_text(names, [{"image_id": number} for number in range(1, len(names) + 1)])


def splits_of(data):
    dataset = open_dataset(data)
    return list(map(dataset.split_of, dataset.iter_images()))


FLAT, IN_TRAIN = voc("images", "annotations"), voc("train/images", "train/annotations")
A_AND_B = {"images/a.jpg": None, "images/b.jpg": None}
LAYOUTS = {
    "ImageSets": voc("JPEGImages", "Annotations")
    | {"ImageSets/Main/trainval.txt": "a\nb\n", "ImageSets/Main/val.txt": "b.jpg\n"}
    | {"ImageSets/Main/cat_val.txt": "a -1\nb  1\n", "ImageSets/Segmentation/val.txt": "a\n"},
    "ImageSets of a year": voc("VOC2007/JPEGImages", "VOC2007/Annotations")
    | {"VOC2007/ImageSets/Main/train.txt": "a\n", "VOC2007/ImageSets/Main/val.txt": "b\n"},
    "ImageSets within training": voc("training/images", "training/annotations")
    | {"ImageSets/val.txt": "b\n"},
    "lists": FLAT | {"train.txt": "images/a.jpg\n", "val.txt": "images/b.jpg\n"},
    "a list of another machine": IN_TRAIN | {"2007_val.txt": "D:\\work\\images\\b.jpg\r\n".encode("utf-16")},
    "a list in a folder": IN_TRAIN | {"splits/valid_list.txt": "b\n"},
    "a list of pairs": FLAT | {"val_list.txt": "./images/b.jpg ./annotations/b.xml\n"},
    "a list with boxes": FLAT | {"my_val.txt": "/content/images/b.jpg 10,20,40,60,0\n"},
    "a list with numbers": FLAT
    | {"annotations/trainval.txt": "a 1 1 1\n", "annotations/val.txt": "b 2 1 2\n"},
    "a table of splits": IN_TRAIN | {"splits.csv": "id,split\na,train\nb,validation\n"},
    "JSON of splits": IN_TRAIN | {"split.json": json.dumps({"train": ["a"], "val": ["b"]})},
    "a JSON list": FLAT | {"sets/val.json": '["b.jpg"]'},
    "YAML of splits": FLAT | {"splits.yaml": "train: [a.jpg]\nval: [b.jpg]\n"},
    "obj.data": FLAT
    | {"obj.data": "train = data/all.txt\nvalid = data/test.txt\n"}
    | {"all.txt": "data/images/a.jpg\ndata/images/b.jpg\n", "test.txt": "data/images/b.jpg\n"},
    "a list that obj.data doesn't name": FLAT
    | {"obj.data": "train = train.txt\n", "train.txt": "images/a.jpg\n", "valid.txt": "images/b.jpg\n"},
    "folders of longer names": {"train_images/a.jpg": None, "val_images/b.jpg": None}
    | {"train_labels/a.xml": voc_text("a.jpg", CAT), "val_labels/b.xml": voc_text("b.jpg", CAT)},
    "label folders alone": A_AND_B
    | {"annotations/train/a.xml": voc_text("a.jpg", CAT), "annotations/val/b.xml": voc_text("b.jpg", CAT)},
    "COCO files of one folder": {"train2017/a.jpg": None, "train2017/b.jpg": None}
    | {"annotations/instances_train.json": coco("a.jpg"), "annotations/instances_val.json": coco("b.jpg")},
    "trainval.json": A_AND_B
    | {"train.json": coco("a.jpg"), "trainval.json": coco("a.jpg", "b.jpg"), "val.json": coco("b.jpg")},
    "val.json within train.json": A_AND_B | {"train.json": coco("a.jpg", "b.jpg"), "val.json": coco("b.jpg")},
    "val.json within all.json": A_AND_B | {"all.json": coco("a.jpg", "b.jpg"), "val.json": coco("b.jpg")},
    "a list beside train.json": A_AND_B | {"train.json": coco("a.jpg", "b.jpg"), "val.txt": "b.jpg"},
    "paths of another machine": A_AND_B | {"x.json": coco("/d/train/a.jpg", "/d/val/b.jpg")},
    "a lone train.json": {"images/train/a.jpg": None, "images/val/b.jpg": None}
    | {"train.json": coco("a.jpg", "b.jpg")},
    "data.yaml": {"images/one/a.jpg": None, "images/two/b.jpg": None, "x.json": coco("a.jpg", "b.jpg")}
    | {"data.yaml": "train: images/one\nval: images/two\n"},
    "data.yaml further in": {"in/images/one/a.jpg": None, "in/images/two/b.jpg": None}
    | {"in/x.json": coco("a.jpg", "b.jpg"), "in/data.yaml": "train: images/one\nval: images/two\n"},
    "data.yaml that holds none out": FLAT | {"data.yaml": "train: images\nval: images\n", "val.txt": "b.jpg"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_review_import_and_export_find_the_same_splits(cli, tmp_path, layout):
    root = write_files(tmp_path / "set", LAYOUTS[layout])
    assert [split or "train" for split in splits_of(root)] == ["train", "val"]
    for command, *more in (["import"], ["export", "--format", "yolo"]):
        assert cli(command, root, "--out", tmp_path / command, "--val", 0, *more)[0] == 0
        assert [names_in(tmp_path / command, split) for split in ("train", "val")] == [["a.jpg"], ["b.jpg"]]


def test_lists_outrank_folders_both_ways(tmp_path):
    files = {"images/train/a.jpg": None, "images/val/b.jpg": None, "train.txt": "b.jpg", "val.txt": "a.jpg"}
    assert splits_of(write_files(tmp_path, files)) == ["val", "train"]


def test_a_copy_of_the_training_list_holds_nothing_out(tmp_path):
    files = A_AND_B | dict.fromkeys(["train.txt", "val.txt"], "a.jpg\nb.jpg\n")
    assert splits_of(write_files(tmp_path, files)) == ["train", "train"]


@pytest.mark.parametrize("has_testing", [True, False])
def test_splits_that_each_count_from_zero_keep_their_own_images(tmp_path, has_testing):
    files = {f"training/image_2/{number}.png": None for number in range(3)}
    files |= {"testing/image_2/0.png": None, "testing/image_2/1.png": None} if has_testing else {}
    files |= {"ImageSets/train.txt": "0\n2\n", "ImageSets/val.txt": "1\n", "ImageSets/test.txt": "0\n1\n"}
    assert splits_of(write_files(tmp_path, files)) == ["test"] * 2 * has_testing + ["train", "val", "train"]


def test_each_years_lists_are_for_its_own_images(tmp_path):
    files = voc("VOC2007/JPEGImages", "VOC2007/Annotations") | voc(
        "VOC2012/JPEGImages", "VOC2012/Annotations"
    )
    files |= {"VOC2007/ImageSets/Main/test.txt": "a\n", "VOC2012/ImageSets/Main/val.txt": "b\n"}
    assert splits_of(write_files(tmp_path, files)) == ["test", None, None, "val"]


def test_a_label_file_is_no_list(tmp_path):
    files = {"images/0.jpg": None, "images/val_1.jpg": None, "labels/val_1.txt": BOX, "labels/val_2.txt": BOX}
    assert splits_of(write_files(tmp_path, files)) == [None, None]


def test_the_unlisted_copy_of_a_held_out_image_is_held_out_too(tmp_path):
    write_files(tmp_path, dict.fromkeys(["obj/a.jpg", "obj/b.jpg", "test/b.jpg"]))
    write_files(tmp_path, {"test/a.jpg": (tmp_path / "obj/a.jpg").read_bytes()})
    write_files(tmp_path, {"test.txt": "test/a.jpg\ntest/b.jpg\n"})
    assert splits_of(tmp_path) == ["test", None, "test", "test"]
