"""Datasets as they are downloaded: COCO's own, archives of one split, and splits that are stated afar."""

import zipfile

import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.cli.main import main
from hbb2obb_gui.dataset.dataset import open_dataset
from tests.exchange.helpers import coco_text, import_dataset, names_in, voc_text
from tests.support import write_files

BOX, NAMES = "0 .5 .5 .2 .2\n", "names: [cat]\n"
A, B = coco_text(["a.jpg"], [{}]), coco_text(["b.jpg"], [{}])
COCO = {"annotations/instances_train2017.json": A, "annotations/instances_val2017.json": B}
COCO |= dict.fromkeys(["train2017/a.jpg", "val2017/b.jpg", "unlabeled2017/c.jpg", "more/d.jpg"])
COCO |= {f"annotations/{each}/b.png": None for each in ("panoptic_val2017", "stuff_val2017_pixelmaps", "x")}
IMAGES = {"images/a.jpg": None, "images/b.jpg": None}
YOLO = IMAGES | {"labels/a.txt": BOX, "labels/b.txt": BOX}
HEADINGS = "filename,class,xmin,ymin,xmax,ymax\n"


def splits_of(data):
    dataset = open_dataset(data)
    return list(map(dataset.split_of, dataset.iter_images()))


@pytest.mark.parametrize("way", ["annotations", "val2017", "unlabeled2017", "more"])
def test_each_folder_of_coco_leads_to_its_labels(tmp_path, way):
    write_files(tmp_path, COCO)
    dataset = open_dataset(tmp_path / way)
    assert (dataset.root, dataset.format.title) == (tmp_path, "COCO")


def test_masks_of_coco_are_no_images(tmp_path):
    write_files(tmp_path, COCO)
    assert not [image for image in open_dataset(tmp_path).iter_images() if "_val2017" in image]


def test_each_archive_of_coco_may_be_unpacked_into_its_own_folder(tmp_path):
    labels = "annotations_trainval2017/annotations/instances_val2017.json"
    write_files(tmp_path, {labels: B, "val2017/val2017/b.jpg": None})
    dataset = open_dataset(tmp_path / "val2017/val2017")
    assert dataset.label_path("val2017/val2017/b.jpg") == tmp_path / labels


@pytest.mark.parametrize(
    ("suffix", "files"),
    [
        ("json", IMAGES | {"p.json": A, "q.json": B}),
        ("csv", IMAGES | {"p.csv": f"{HEADINGS}a.jpg,cat,1,2,30,40", "q.csv": f"{HEADINGS}b,cat,1,2,30,40"}),
        ("txt", YOLO | {"p.txt": "a\n", "q.txt": "b\n"}),
        ("list", YOLO | {"p.list": "images/a.jpg\n", "q.list": "images/b.jpg\n"}),
    ],
)
def test_a_yaml_file_may_name_any_file_of_images(tmp_path, suffix, files):
    write_files(tmp_path, files | {"data.yaml": f"train: p.{suffix}\nval: q.{suffix}\n{NAMES}"})
    assert splits_of(tmp_path) == splits_of(tmp_path / "data.yaml") == ["train", "val"]


def test_one_list_for_train_and_val_holds_nothing_out(tmp_path):
    write_files(tmp_path, YOLO | {"p.txt": "a\nb\n", "data.yaml": f"train: p.txt\nval: p.txt\n{NAMES}"})
    assert splits_of(tmp_path) == ["train", "train"]


@pytest.mark.parametrize("name", ["data.yaml", "pets.yaml"])
def test_a_yaml_file_above_the_folder_gives_names_and_splits(tmp_path, name):
    files = {"p/a.jpg": None, "p/a.txt": BOX, "q/b.jpg": None, "q/b.txt": BOX}
    write_files(tmp_path / "pets", files)
    write_files(tmp_path, {name: f"path: pets\ntrain: p\nval: q\n{NAMES}"})
    assert open_dataset(tmp_path / "pets").names.by_id == {0: "cat"}
    assert (splits_of(tmp_path / "pets"), splits_of(tmp_path / "pets/q")) == (["train", "val"], ["val"])
    assert open_dataset(tmp_path / "pets").root == open_dataset(tmp_path / name).root


def test_a_neighbours_yaml_file_gives_nothing(tmp_path):
    write_files(tmp_path / "pets", YOLO)
    write_files(tmp_path, {"cars/a.jpg": None, "data.yaml": f"train: cars\n{NAMES}"})
    dataset = open_dataset(tmp_path / "pets")
    assert (dataset.root, dataset.names.by_id) == (tmp_path / "pets", {})


@pytest.mark.parametrize(
    "files",
    [
        {"meta.csv": "Our split\n\nweight,split,image_id\n2,train,001\n1,val,002\n"},
        {"meta.csv": "image,split\n1,train\n2,val\n"},
        {"split.json": '{"train": [1], "val": [2]}'},
        {"obj.data": "train = p.txt\rvalid = q.txt\r", "p.txt": "001.jpg", "q.txt": "002.jpg"},
    ],
)
def test_lists_as_people_save_them(tmp_path, files):
    write_files(tmp_path, files | {"images/001.jpg": None, "images/002.jpg": None})
    assert splits_of(tmp_path) == ["train", "val"]


@pytest.mark.parametrize("split", ["val", "test"])
@pytest.mark.parametrize("labels", [{"a.txt": BOX}, {"a.xml": voc_text("a.jpg", ("cat", 1, 2, 30, 40))}])
def test_an_archive_of_one_split_stays_held_out(tmp_path, split, labels):
    folder = tmp_path / "unpacked" / split
    write_files(folder / "pets", labels | {"a.jpg": None})
    with zipfile.ZipFile(tmp_path / f"{split}.zip", "w") as archive:
        for file in folder.glob("*/*"):
            archive.write(file, file.relative_to(folder))
    import_dataset(tmp_path / f"{split}.zip", tmp_path / "out")
    assert len(names_in(tmp_path / "out", split)) == 1
    assert splits_of(folder) == splits_of(folder / "pets") == [split]


def test_a_folder_called_test_may_have_splits_of_its_own(tmp_path):
    write_files(tmp_path / "test", YOLO | {"val.txt": "b\n"})
    assert splits_of(tmp_path / "test") == [None, "val"]


def test_restore_names_a_store_further_in(tmp_path, capsys):
    write_files(tmp_path, {"p/a.jpg": None, "p/a.txt": BOX, "q/b.jpg": None})
    with open_review(tmp_path / "p", model="none") as review:
        review.add("a.jpg", 0, (50, 50, 20, 20))
    assert main(["restore", str(tmp_path), "--yes"]) == 0
    assert "another store in p" in "".join(capsys.readouterr())
