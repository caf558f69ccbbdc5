"""A review, `import` and `export` agree on each image's split."""

import pytest

from hbb2obb_gui.dataset.dataset import open_dataset
from tests.exchange.helpers import coco_text, names_in, voc_text
from tests.support import write_files

CAT = ("cat", 10, 20, 40, 60)


def voc(images, annotations):
    """a.jpg and b.jpg, with their files."""
    files = {f"{images}/{name}.jpg": None for name in "ab"}
    return files | {f"{annotations}/{name}.xml": voc_text(f"{name}.jpg", CAT) for name in "ab"}


LAYOUTS = {
    "ImageSets": voc("JPEGImages", "Annotations")
    | {"ImageSets/Main/trainval.txt": "a\nb\n", "ImageSets/Main/val.txt": "b.jpg\n"},
    "ImageSets of a year": voc("VOC2007/JPEGImages", "VOC2007/Annotations")
    | {"VOC2007/ImageSets/Main/train.txt": "a\n", "VOC2007/ImageSets/Main/val.txt": "b\n"},
    "ImageSets within training": voc("training/images", "training/annotations")
    | {"ImageSets/val.txt": "b\n"},
    "lists": voc("images", "annotations") | {"train.txt": "images/a.jpg\n", "val.txt": "images/b.jpg\n"},
    "COCO files of one folder": {
        "train2017/a.jpg": None,
        "train2017/b.jpg": None,
        "annotations/instances_train.json": coco_text(["a.jpg"], [{}]),
        "annotations/instances_val.json": coco_text(["b.jpg"], [{}]),
    },
    "one COCO file": {
        "images/train/a.jpg": None,
        "images/val/b.jpg": None,
        "trainval.json": coco_text(["a.jpg", "b.jpg"], [{}, {"image_id": 2}]),
    },
    "data.yaml": {
        "images/one/a.jpg": None,
        "images/two/b.jpg": None,
        "x.json": coco_text(["a.jpg", "b.jpg"], [{}, {"image_id": 2}]),
        "data.yaml": "train: images/one\nval: images/two\n",
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_review_import_and_export_find_the_same_splits(cli, tmp_path, layout):
    root = write_files(tmp_path / "set", LAYOUTS[layout])
    dataset = open_dataset(root)
    assert list(map(dataset.split_of, dataset.iter_images())) == ["train", "val"]
    for command, *more in (["import"], ["export", "--format", "yolo"]):
        assert cli(command, root, "--out", tmp_path / command, "--val", 0, *more)[0] == 0
        assert [names_in(tmp_path / command, split) for split in ("train", "val")] == [["a.jpg"], ["b.jpg"]]


@pytest.mark.parametrize(
    "more", [{"ImageSets/Main/val.txt": "a\n"}, {"train.json": coco_text(["a.jpg", "b.jpg"], [{}])}]
)
def test_folders_outrank_older_lists_and_a_lone_files_name(tmp_path, more):
    dataset = open_dataset(
        write_files(tmp_path, {"images/train/a.jpg": None, "images/val/b.jpg": None} | more)
    )
    assert list(map(dataset.split_of, dataset.iter_images())) == ["train", "val"]
