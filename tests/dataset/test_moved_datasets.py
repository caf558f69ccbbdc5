"""Datasets whose files name other places, or lie otherwise than their images."""

import os
import shutil

import pytest

from hbb2obb_gui.dataset.dataset import open_dataset
from tests.support import snapshot, write_files

BOX = "0 0.5 0.5 0.2 0.2\n"
SPLITS = {
    "images/train/a.jpg": None,
    "labels/train/a.txt": BOX,
    "images/val/b.jpg": None,
    "labels/val/b.txt": BOX,
}
BOTH = ["images/train/a.jpg", "images/val/b.jpg"]


@pytest.mark.parametrize("train", ["{root}/images/train", "train.txt"])
def test_a_copy_opens_itself_and_never_the_original(tmp_path, train):
    root = tmp_path / "original"
    texts = {
        "data.yaml": f"train: {train.format(root=root)}\nval: {root}/images/val\nnames: [x]\n",
        "train.txt": f"{root}/images/train/a.jpg\n",
    }
    copy = shutil.copytree(write_files(root, SPLITS | texts), tmp_path / "copy")
    dataset = open_dataset(copy / "data.yaml")
    assert (dataset.root, list(dataset.iter_images())) == (copy, BOTH)
    assert "the copy beside it" in dataset.notices[0]


def test_a_split_that_lists_no_existing_image_is_named(tmp_path):
    texts = {"data.yaml": "train: train.txt\nval: images/val\nnames: [x]\n", "train.txt": "/gone/c.jpg\n"}
    dataset = open_dataset(write_files(tmp_path, SPLITS | texts) / "data.yaml")
    assert "train.txt, which lists no image" in dataset.notices[0]


@pytest.mark.parametrize("data", ["data.yaml", "."])
def test_a_subfolders_name_does_not_change_the_split(tmp_path, data):
    more = {
        "images/train/test1/c.jpg": None,
        "data.yaml": "train: images/train\nval: images/val\nnames: [x]\n",
    }
    assert (
        open_dataset(write_files(tmp_path, SPLITS | more) / data).split_of("images/train/test1/c.jpg")
        == "train"
    )


def test_nested_images_find_their_labels_in_a_large_flat_folder(tmp_path):
    write_files(tmp_path, {f"images/s{n}/f{n}.jpg": None for n in range(20)} | {"labels/f0.txt": BOX})
    for n in range(1, 4_000):
        os.link(tmp_path / "labels/f0.txt", tmp_path / f"labels/f{n}.txt")
    dataset = open_dataset(tmp_path)
    assert [dataset.label_path(image).exists() for image in dataset.iter_images()] == [True] * 20


@pytest.mark.parametrize("names", ["id,name\n0,car\n1,bus\n", "1 car\n2 bus\n"])
def test_names_that_only_look_numbered_get_a_notice(tmp_path, names):
    assert "looks numbered" in open_dataset(write_files(tmp_path, SPLITS | {"classes.txt": names})).notices[0]


def test_the_way_back_from_a_remap_of_one_named_image_restores_them_all(tmp_path, cli):
    before = snapshot(write_files(tmp_path, SPLITS | {"classes.txt": "x\ny\n"}))
    _, *printed = cli("remap", tmp_path / BOTH[0], "--class_map", "0=1,1=0")
    command = "".join(printed).partition("To undo it: hbb2obb-review ")[2].splitlines()[0]
    assert snapshot(tmp_path) != before
    assert cli(*command.split(), "--yes")[0] == 0
    assert snapshot(tmp_path) == before


def test_odd_names_keep_their_ids_through_voc(tmp_path, cli):
    data = write_files(tmp_path / "set", SPLITS | {"data.yaml": 'names: ["#1 car", "bus, red"]\n'})
    cli("export", data, "--format", "voc", "--out", tmp_path / "voc")
    cli("import", tmp_path / "voc", "--out", tmp_path / "back")
    assert open_dataset(tmp_path / "back").names.by_id == {0: "#1 car", 1: "bus, red"}


def test_a_darknet_list_that_starts_in_darknets_own_folder_gives_the_split(tmp_path):
    files = {"obj/a.jpg": None, "obj/b.jpg": None, "valid.txt": "data/obj/b.jpg\n"}
    dataset = open_dataset(write_files(tmp_path, files))
    assert list(map(dataset.split_of, dataset.iter_images())) == [None, "val"]


@pytest.mark.parametrize("data", ["frames", "labels"])
def test_the_folder_of_images_or_of_labels_leads_to_the_root(tmp_path, data):
    image = "images/a.jpg" if data == "labels" else "frames/a.jpg"
    dataset = open_dataset(write_files(tmp_path, {image: None, "labels/a.txt": BOX}) / data)
    assert (dataset.root, dataset.label_path(image)) == (tmp_path, tmp_path / "labels/a.txt")
