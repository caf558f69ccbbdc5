import doctest
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hbb2obb_gui.dataset as public
from hbb2obb_gui.dataset import build_class_index_mapping, map_class_ids, merge_class_lists, merge_datasets
from hbb2obb_gui.dataset.labels import classes
from tests.exchange.helpers import assert_same_boxes, boxes_of, pets, rounded, supervision_boxes
from tests.support import snapshot, write_files

pytestmark = pytest.mark.filterwarnings("ignore:There is no val split", "ignore:Images of no split")


@pytest.fixture
def two(tmp_path):
    cats = {
        "data.yaml": "train: ../train/images\nval: ../valid/images\nnames: [cat]\n",
        "train/images/b.jpg": None,
        "train/labels/b.txt": "",
        "train/images/unseen.jpg": None,
        "valid/images/c.png": None,
        "valid/labels/c.txt": "0 0.5 0.5 0.25 0.5\n",
    }
    return pets(tmp_path / "A"), write_files(tmp_path / "B", cats)


def test_the_public_names_and_their_examples():
    assert public.__all__ == [
        "build_class_index_mapping",
        "map_class_ids",
        "merge_class_lists",
        "merge_datasets",
    ]
    assert tuple(doctest.testmod(classes)) == (0, 3)


def test_missing_names_and_ids_are_listed():
    with pytest.raises(ValueError, match="'dog', 'eel'"):
        build_class_index_mapping(["dog", "cat", "eel"], ["cat"])
    with pytest.raises(ValueError, match=r"\[-1, 7\]"):
        map_class_ids(np.array([7, 0, -1, 7]), {0: 1})
    assert map_class_ids([], {}).shape == (0,)
    assert map_class_ids(np.array([[0, 1]], np.uint8), {0: 300, 1: 0}).tolist() == [[300, 0]]


@given(st.lists(st.lists(st.text("aAb é", max_size=2), min_size=1, max_size=5), max_size=4))
def test_every_id_keeps_its_name(lists):
    merged = merge_class_lists(lists)
    assert merged == sorted({name for names in lists for name in names})
    for names in lists:
        ids = map_class_ids(np.arange(len(names)), build_class_index_mapping(names, merged))
        assert [merged[index] for index in ids] == names


def test_merging_pixel_and_normalised_datasets(cli, two, tmp_path):
    before, out = snapshot(tmp_path), tmp_path / "out"
    status, table, _ = cli("merge", *two, "--out", out)
    assert status == 0
    assert table.splitlines()[2].split() == ["1", "dog", "1", "0", "→", "1", "–"]
    assert rounded(boxes_of(out)) == {
        "a.jpg": [("dog", 80, 90, 120, 110), ("person", 195, 135, 205, 165)],
        "b.jpg": [],
        "c.png": [("cat", 150, 75, 250, 225)],
    }
    assert (out / "labels/train/a.txt").read_text().startswith("1 0.250000 0.333333 ")
    assert (out / "images/val/c.png").read_bytes() == before["B/valid/images/c.png"]
    assert {name: content for name, content in snapshot(tmp_path).items() if name[:4] != "out/"} == before


def test_lookalike_names_get_a_warning_and_can_be_joined(cli, tmp_path):
    sources = pets(tmp_path / "A", "Dog\nbig cat\n"), pets(tmp_path / "B", "bigcat\ndog\n", "b")
    _, _, warnings = cli("merge", *sources, "--out", tmp_path / "apart", "--dry_run")
    assert "--rename Dog=dog" in warnings and "--rename 'big cat=bigcat'" in warnings.replace('"', "'")
    assert not (tmp_path / "apart").exists()
    with pytest.warns(UserWarning) as said:
        assert merge_datasets(sources, tmp_path / "out", rename={"Dog": "dog"}) == [
            "big cat",
            "bigcat",
            "dog",
        ]
    assert "'big cat' and 'bigcat'" in str(said[0].message)
    assert [box[0] for box in boxes_of(tmp_path / "out")["a.jpg"]] == ["dog", "big cat"]


@pytest.mark.parametrize(
    ("files", "arguments", "words"),
    [
        ({"B/valid/labels/c.txt": "# note\n0 .5 .5 .1 .1\n3 .5 .5 .1 .1"}, (), ["c.txt, line 3: class 3"]),
        ({"B/valid/images/A.png": None, "B/valid/labels/A.txt": ""}, (), ["a.jpg and ", "A.png", "--prefix"]),
        ({"A/images/a.png": None}, (), ["a.jpg and ", "a.png"]),
        ({"A/classes.txt": ""}, (), ["has no names", "a.txt, line 1"]),
        ({"A/labels_hbb/a.txt": b"\x01\x02\x00\x03"}, (), ["a.txt is not text"]),
        ({"out/mine.txt": "keep"}, (), ["is not empty"]),
        ({"out": "a file"}, (), ["is a file"]),
        ({}, ("--rename", "dgo=cat"), ["No class is called 'dgo'"]),
        ({}, ("--rename", "dog"), ["OLD=NEW"]),
        ({}, ("--hbb_dir", "labels"), ["must start with one of the datasets"]),
    ],
)
def test_every_check_comes_before_the_first_write(cli, two, tmp_path, files, arguments, words):
    write_files(tmp_path, files)
    before = sorted(tmp_path.rglob("*")), snapshot(tmp_path)
    status, _, message = cli("merge", *two, "--out", tmp_path / "out", *arguments)
    assert status == 2 and all(word in message for word in words), message
    assert (sorted(tmp_path.rglob("*")), snapshot(tmp_path)) == before


def test_the_output_may_not_lie_inside_an_input(cli, two):
    status, _, message = cli("merge", *two, "--out", two[0] / "images" / "merged")
    assert status == 2 and "must not change" in message


def test_prefix_tells_namesakes_apart_even_in_folders_of_one_name(tmp_path):
    sources = pets(tmp_path / "x/data"), pets(tmp_path / "y/data", "eel\nfox\n")
    with pytest.warns(UserWarning, match="no val split"):
        merge_datasets(sources, tmp_path / "out", prefix=True)
    first_classes = {name: boxes[0][0] for name, boxes in boxes_of(tmp_path / "out").items()}
    assert first_classes == {"data-1_a.jpg": "dog", "data-2_a.jpg": "eel"}


def test_subfolders_and_splits_of_one_dataset_are_no_clash(tmp_path):
    names = ["images/train/foo/0.jpg", "images/train/bar/0.jpg", "images/train/1.jpg", "images/val/1.jpg"]
    merge_datasets(
        [write_files(tmp_path / "A", dict.fromkeys(names)), pets(tmp_path / "B")],
        tmp_path / "out",
        val=0,
        unlabelled=True,
    )
    assert set(names) < snapshot(tmp_path / "out").keys()


def test_a_dataset_may_have_its_own_label_folder_and_sparse_names(cli, two, tmp_path):
    files = {"images/z.jpg": None, "mine/z.txt": "7 50 50 20 20", "own.yaml": "names: {7: 'no', 2: '007'}"}
    odd = write_files(tmp_path / "C", files)
    arguments = "merge", two[0], odd, "--out", tmp_path / "out", "--map_path", f"{odd}=own.yaml"
    assert "mine/z.txt are not read. To review them, choose them as --hbb_dir" in cli(*arguments)[2]
    assert cli(*arguments, "--hbb_dir", f"{odd}=mine")[0] == 0
    assert rounded(boxes_of(tmp_path / "out"))["z.jpg"] == [("no", 40, 40, 60, 60)]


def test_images_are_streamed(two, tmp_path):
    with (two[0] / "images/a.jpg").open("ab") as image:
        image.write(bytes(30_000_000))
    merge_datasets(two, tmp_path / "warm-up", val=0, unlabelled=True)
    tracemalloc.start()
    merge_datasets(two, tmp_path / "out", val=0, unlabelled=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_real_datasets_merge_as_in_supervision(shared_copy, tmp_path):
    sv = pytest.importorskip("supervision")

    cells, cones = shared_copy("txl-pbc"), shared_copy("roboflow-cones")
    parts = [(cells, f"images/{split}", f"labels/{split}") for split in ("train", "val")]
    parts += [(cones, f"{f.parent.name}/images", f"{f.parent.name}/labels") for f in cones.glob("*/images")]
    oracle = sv.DetectionDataset.merge(
        [
            sv.DetectionDataset.from_yolo(*(str(root / p) for p in (*paths, "data.yaml")))
            for root, *paths in parts
        ]
    )
    assert merge_datasets([cells, cones], tmp_path / "out") == oracle.classes
    assert_same_boxes(boxes_of(tmp_path / "out"), supervision_boxes(oracle))
