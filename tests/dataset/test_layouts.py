import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hbb2obb_gui.core.boxes import Box
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.dataset.folders import naturally_sorted
from hbb2obb_gui.dataset.labels.interface import Units
from tests.support import WINDOWS, make_link, snapshot, write_files

PIXEL_BOX, BOX = "0 50 60 20 10\n", "0 0.5 0.5 0.1 0.1\n"
ORIENTED = "0 10 10 90 10 90 50 10 50\n"
ROBOFLOW_YAML = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: ['cone']\n"


def build(root, *names, **contents):
    """Listing never opens an image, so empty files do."""
    return write_files(
        root, {name: BOX if name.lower().endswith(".txt") else b"" for name in names} | contents
    )


def labels_of(dataset):
    return {image: dataset.relative(dataset.label_path(image)) for image in dataset.iter_images()}


@pytest.mark.parametrize(
    ("expected", "others"),
    [
        ({"images/a.jpg": "labels_hbb/a.txt"}, ["labels/a.txt", "preview.jpg", "plots/b.png"]),
        ({"images/train/a.jpg": "labels/train/a.txt", "images/val/a.jpg": "labels/val/a.txt"}, []),
        (
            {"train/images/a.jpg": "train/labels/a.txt", "valid/images/a.jpg": "valid/labels/a.txt"},
            ["runs/r.png"],
        ),
        ({"a.jpg": "a.txt", "b.PNG": "b.TXT"}, ["._a.jpg", ".hidden.jpg", ".cache/c.jpg", "__MACOSX/d.jpg"]),
        ({"bar/0.jpg": "bar/0.txt", "foo/0.jpg": "foo/0.txt"}, []),
        ({"images/bar/0.jpg": "labels/bar/0.txt", "images/foo/x/0.jpg": "labels/foo/x/0.txt"}, []),
        ({"day1/images/0.jpg": "day1/labels/0.txt", "day2/images/0.jpg": "day2/labels_hbb/0.txt"}, []),
        ({"images/a.jpg": "images/a.txt"}, []),
        ({"Images/Train/IMG_1.JPG": "LABELS/train/img_1.txt"}, []),
        ({"JPEGImages/a.jpg": "labels/a.txt"}, []),
        ({"frames/a.jpg": "labels_hbb/a.txt"}, []),
        ({"images/train/a.jpg": "labels/a.txt", "images/val/b.jpg": "labels/b.txt"}, []),
        ({"images/a.jpg": "labels/a.txt", "a.jpg": "a.txt"}, []),
        (
            {
                f"images/{n}.jpg": f"labels/{n}.txt"
                for n in ("t.001", "t.002", "a b", "街", "&lt;" if WINDOWS else "<b>", "5%", "[x]", "=1")
            },
            [],
        ),
        ({"images/café.jpg": unicodedata.normalize("NFD", "labels/café.txt")}, []),
    ],
)
def test_layouts_are_found_with_no_flags(tmp_path, expected, others):
    before = snapshot(build(tmp_path, *expected, *expected.values(), *others))
    dataset = open_dataset(tmp_path)
    found = labels_of(dataset)
    assert found.keys() == expected.keys()
    assert all((tmp_path / found[image]).samefile(tmp_path / expected[image]) for image in expected)
    assert dataset.has_labels
    assert all(len(dataset.read_labels(image).box_lines) == 1 for image in expected)
    assert not any(map(dataset.clash, expected))
    assert len({dataset.mirrored(image) for image in expected}) == len(expected)
    assert sorted(dataset.iter_label_files()) == sorted(tmp_path / file for file in expected.values())
    assert dataset.orphan_labels() == []
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("files", "label", "units"),
    [
        ({"images/a.jpg": b""}, "labels_hbb/a.txt", Units.PIXELS),
        ({"a.jpg": b""}, "labels_hbb/a.txt", Units.PIXELS),
        ({"a.jpg": b"", "classes.txt": "car"}, "a.txt", Units.NORMALIZED),
        ({"images/train/a.jpg": b""}, "labels/train/a.txt", Units.NORMALIZED),
        ({"images/a.jpg": b"", "data.yaml": "names: [car]"}, "labels/a.txt", Units.NORMALIZED),
        ({"images/a.jpg": b"", "labels/b.txt": ""}, "labels/a.txt", Units.NORMALIZED),
        ({"images/a.jpg": b"", "labels/b.txt": PIXEL_BOX}, "labels/a.txt", Units.PIXELS),
        ({"images/a.jpg": b"", "labels_hbb/b.txt": BOX}, "labels_hbb/a.txt", Units.NORMALIZED),
        ({"x/a.jpg": b"", "y/b.jpg": b"", "y/b.txt": PIXEL_BOX}, "x/a.txt", Units.PIXELS),
        (
            {"test/images/a.jpg": b"", "train/images/b.jpg": b"", "train/labels/b.txt": PIXEL_BOX},
            "test/labels/a.txt",
            Units.PIXELS,
        ),
    ],
)
def test_a_new_file_follows_the_dataset_and_is_found_again(tmp_path, files, label, units):
    dataset = open_dataset(write_files(tmp_path, files))
    image = next(dataset.iter_images())
    assert (labels_of(dataset)[image], dataset.read_labels(image).units) == (label, units)
    write_files(tmp_path, {label: BOX})
    for data in (tmp_path, tmp_path / image):
        again = open_dataset(data)
        assert again.label_path(again.start_image or image) == tmp_path / label


def test_one_split_follows_the_labels_of_the_others(tmp_path):
    build(tmp_path, "images/new/a.jpg", "images/old/b.jpg", **{"labels/old/b.txt": PIXEL_BOX})
    assert open_dataset(tmp_path / "images/new").style.units is Units.PIXELS


@pytest.mark.parametrize(
    ("train", "val", "yaml"),
    [
        (
            "images/train",
            "images/val",
            "path: /gone/away\ntrain: images/train\nval: [images/val]\nnames: [a]",
        ),
        ("train/images", "valid/images", ROBOFLOW_YAML),
    ],
)
def test_every_way_in_gives_the_same_root(tmp_path, monkeypatch, train, val, yaml):
    images = [f"{train}/a.jpg", f"{val}/b.jpg"]
    labels = [image.replace("images", "labels").replace(".jpg", ".txt") for image in images]
    build(tmp_path, *images, *labels, **{"data.yaml": yaml})
    monkeypatch.chdir(tmp_path / train)
    ways = {"../..": images, "../../data.yaml": images, "a.jpg": images, ".": images[:1]}
    ways |= {f"../../{val.upper()}": images[1:]}
    for data, expected in ways.items():
        dataset = open_dataset(type(tmp_path)(data))
        assert (dataset.root, list(dataset.iter_images())) == (tmp_path, expected)
        assert dataset.start_image == (images[0] if data == "a.jpg" else None)
        assert [dataset.split_of(image) for image in images] == ["train", "val"]
        assert list(map(dataset.relative, dataset.iter_label_files())) == labels
        assert (dataset.orphan_labels(), dataset.notices, len(dataset.names.by_id)) == ([], [], 1)
    assert str(dataset.mirrored(images[0])) == "train/a.txt"


def test_a_yaml_file_elsewhere_names_its_own_images_and_splits(tmp_path):
    build(tmp_path, "sets/cars/images/x/a.jpg", "sets/cars/images/y/b.jpg", "sets/cars/images/y/c.jpg")
    build(tmp_path, "sets/cars/labels/x/a.txt", "sets/boats/images/a.jpg", "sets/boats/labels/a.txt")
    files = {
        "sets/cars/v.txt": "./images/y/c.jpg\n",
        "cars.yaml": "path: sets/cars\ntrain: images/x\nval: v.txt\nnames: [car]",
    }
    dataset = open_dataset(write_files(tmp_path, files) / "cars.yaml")
    assert (dataset.root, dataset.names.by_id) == (tmp_path / "sets/cars", {0: "car"})
    splits = {image: dataset.split_of(image) for image in dataset.iter_images()}
    assert splits == {"images/x/a.jpg": "train", "images/y/c.jpg": "val"}
    assert list(dataset.iter_label_files()) == [tmp_path / "sets/cars/labels/x/a.txt"]


def test_a_folder_somewhere_under_images_is_a_dataset_of_its_own(tmp_path):
    build(tmp_path, "Images/holiday/a.jpg", "Images/holiday/a.txt", "test/images/a.jpg")
    assert open_dataset(tmp_path / "Images/holiday").root == tmp_path / "Images/holiday"
    assert open_dataset(tmp_path / "test").root == tmp_path / "test"


@pytest.mark.parametrize(
    ("data", "chosen", "label"),
    [
        (".", "mine", "mine/train/a.txt"),
        (".", "flat", "flat/a.txt"),
        ("images/train", "new/train", "new/train/a.txt"),
        (".", "new", "new/train/a.txt"),
    ],
)
def test_hbb_dir_is_mirrored_or_flat(tmp_path, data, chosen, label):
    build(tmp_path, "images/train/a.jpg", "labels/train/a.txt", "mine/train/a.txt", "flat/a.txt")
    dataset = open_dataset(tmp_path / data, hbb_dir=tmp_path / chosen)
    assert labels_of(dataset) == {"images/train/a.jpg": label}
    assert any("doesn't exist" in notice for notice in dataset.notices) == chosen.startswith("new")


def test_images_that_would_share_a_label_file_clash(tmp_path):
    build(tmp_path / "one", "images/a.jpg", "images/a.png", "images/B.jpg", "images/b.jpg", "labels/b.txt")
    dataset = open_dataset(tmp_path / "one")
    assert (dataset.clash("images/a.jpg"), dataset.clash("images/a.png")) == (
        ["images/a.png"],
        ["images/a.jpg"],
    )
    assert (dataset.clash("images/B.jpg"), labels_of(dataset)["images/B.jpg"]) == ([], "labels/B.txt")
    pooled = open_dataset(build(tmp_path / "two", "images/foo/0.jpg", "images/bar/0.jpg", "labels/0.txt"))
    assert pooled.clash("images/foo/0.jpg") == ["images/bar/0.jpg"]


def test_the_names_file_is_no_label_file(tmp_path):
    dataset = open_dataset(build(tmp_path, "classes.jpg", "names.jpg", "names.txt", **{"classes.txt": "car"}))
    assert (dataset.names.by_id, dataset.notices) == ({0: "car"}, [])
    assert (dataset.clash("classes.jpg"), dataset.clash("names.jpg")) == (["classes.txt"], [])
    assert list(dataset.iter_label_files()) == [tmp_path / "names.txt"]


def test_orphans_are_label_files_alone(tmp_path):
    notes = {"labels/classes.txt": "car", "labels/README.txt": "Drawn in May.", "labels/empty.txt": ""}
    dataset = open_dataset(build(tmp_path, "images/a.jpg", "labels/a.txt", "labels/old/b.txt", **notes))
    orphans = dataset.orphan_labels()
    assert list(map(dataset.relative, orphans)) == ["labels/empty.txt", "labels/old/b.txt"]


def test_links_are_followed_and_loops_end(tmp_path):
    build(tmp_path, "disk/a.jpg", "set/labels/a.txt", "disk/z/b.jpg", "unrelated/c.jpg")
    for link, target in {
        "set/images": "disk",
        "disk/up": ".",
        "disk/z/back": "disk",
        "disk/latest": "disk/z",
    }.items():
        make_link(tmp_path / link, tmp_path / target)
    make_link(tmp_path / "set/labels/loop", "loop")
    make_link(tmp_path / "set/labels/here", ".")
    dataset = open_dataset(tmp_path / "set/images")
    assert labels_of(dataset) == {"images/a.jpg": "labels/a.txt", "images/z/b.jpg": "labels/z/b.txt"}
    assert list(dataset.iter_label_files()) == [tmp_path / "set/labels/a.txt"]


def test_images_come_in_natural_order(tmp_path):
    images = [
        "2.jpg",
        "10.jpg",
        "a/9.jpg",
        "a/10.jpg",
        "B1.jpg",
        "b02.jpg",
        "day2/x.jpg",
        "day10/x.jpg",
        "z.jpg",
    ]
    assert list(open_dataset(build(tmp_path, *images)).iter_images()) == images


@given(st.lists(st.text("aB0019_. ", max_size=7), unique=True))
def test_the_bulk_sort_is_the_natural_sort(names):
    def key(name):
        return re.sub(r"\d+", lambda number: number[0].zfill(9), name.lower()), name

    assert naturally_sorted(names) == sorted(names, key=key)


def test_a_file_in_other_units_is_flagged(tmp_path):
    build(tmp_path, *(f"images/{n}.jpg" for n in "abcd"), **{"labels/c.txt": BOX})
    write_files(tmp_path, {"labels/a.txt": PIXEL_BOX, "labels/b.txt": PIXEL_BOX})

    def flagged(dataset):
        return [
            problem.where.file
            for image in dataset.iter_images()
            for problem in dataset.read_labels(image).problems
        ]

    assert flagged(open_dataset(tmp_path)) == ["labels/c.txt"]
    normalizing = open_dataset(tmp_path, normalize=True)
    assert (flagged(normalizing), normalizing.read_labels("images/d.jpg").units) == (
        ["labels/c.txt"],
        "normalized",
    )
    forced = open_dataset(tmp_path, units=Units.PIXELS)
    assert (flagged(forced), forced.read_labels("images/c.jpg").units) == ([], "pixels")


def test_a_new_file_takes_the_others_notation_but_no_scores(tmp_path):
    build(tmp_path, "images/a.jpg", **{"labels/b.txt": "0\t5.0\t6.5\t2.0\t3.0\t0.9\r\n" * 2})
    labels = open_dataset(tmp_path).read_labels("images/a.jpg")
    assert labels.new_line(Box(1, [10.26, 10, 4, 4], 0.5), (99, 99)) == "1\t10.3\t10.0\t4.0\t4.0\r\n"


def test_a_folder_of_rows_that_are_not_read_is_named_as_such(tmp_path):
    dataset = open_dataset(build(tmp_path, "images/a.jpg", **{"labels/a.txt": "1 2 9 2 9 8 1 8 plane 0\n"}))
    assert "labels holds oriented boxes in DOTA's form" in dataset.notices[0]


def test_labels_elsewhere_are_offered(tmp_path):
    scored = {"dets/train/a.txt": BOX.replace("\n", " 0.9\n"), "notes/a.txt": "blurred"}
    dataset = open_dataset(build(tmp_path, "images/train/a.jpg", "work/mine/train/a.txt", **scored))
    assert not dataset.has_labels
    assert next(iter(dataset.other_label_sets())) == tmp_path / "work/mine"
    assert (
        tmp_path / "work/mine"
        not in open_dataset(tmp_path, hbb_dir=tmp_path / "work/mine").other_label_sets()
    )


def test_predictions_may_not_land_among_labels(tmp_path):
    others = {"labels_obb/train/a.txt": ORIENTED, "earlier/train/a.txt": BOX.replace("\n", " 0.9\n")}
    dataset = open_dataset(build(tmp_path, "images/train/a.jpg", "labels/train/a.txt", **others))
    make_link(tmp_path / "link", "labels")
    refused = ["labels", "labels/train", "labels/new", "link", "labels_hbb", "images", "labels_obb"]
    assert [name for name in (*refused, "out", "earlier") if dataset.holds_labels(tmp_path / name)] == refused
    beside = open_dataset(build(tmp_path / "beside", "a.jpg", "a.txt"))
    assert (beside.holds_labels(beside.root), beside.holds_labels(beside.root / "out")) == (True, False)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("absent", "doesn't exist"),
        (".", "no images"),
        ("a.json", "Name the folder"),
        ("data.yaml", "train and val"),
    ],
)
def test_nothing_to_open_is_said(tmp_path, data, cause):
    with pytest.raises(InputError, match=cause):
        open_dataset(build(tmp_path, "a.json", **{"data.yaml": ROBOFLOW_YAML}) / data)


@pytest.mark.parametrize(
    ("name", "images", "boxes", "classes", "units"),
    [
        ("songdo", 3, 201, 4, "pixels"),
        ("txl-pbc", 200, 4324, 3, "normalized"),
        ("roboflow-cones", 20, 47, 2, "normalized"),
        ("roboflow-polygons", 8, 26, 7, "normalized"),
        ("labelimg-cars", 15, 415, 1, "normalized"),
        ("aerial-cars", 8, 245, 5, "normalized"),
        ("padilla-voc", 59, 120, 20, "normalized"),
    ],
)
def test_real_datasets_open_as_they_are(shared_copy, name, images, boxes, classes, units):
    root = shared_copy(name)
    usual = open_dataset(root)
    dataset = usual if usual.has_labels else open_dataset(root, hbb_dir=next(iter(usual.other_label_sets())))
    files = {image: dataset.read_labels(image) for image in dataset.iter_images()}
    assert (len(files), sum(len(labels.box_lines) for labels in files.values())) == (images, boxes)
    assert (len(dataset.names.by_id), dataset.style.units, dataset.orphan_labels()) == (
        classes,
        units,
        [],
    )
    assert all(labels.to_bytes() == dataset.label_path(image).read_bytes() for image, labels in files.items())
    assert not any(labels.problems for labels in files.values())
    assert bool(dataset.notices) == (name in ("txl-pbc", "padilla-voc", "roboflow-polygons"))
    if name == "padilla-voc":
        assert dataset.names.path.name == "obj.names"
