"""Decisions and restore points follow a label folder that is renamed, and no other folder gets them."""

import json
import shutil

import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.core.paths import STORE_FOLDER
from hbb2obb_gui.review.label_sets import upright_source
from hbb2obb_gui.store.history import Rewrite
from hbb2obb_gui.store.settings import ORIENTED_FROM
from tests.review.reviewing import waiting
from tests.rewrite.rig import delete, opened
from tests.store.releases import python_of
from tests.support import WINDOWS, snapshot, write_files

RELEASE = "02695b6"
A, B = "images/a.jpg", "images/b.jpg"
BOXES = {"a": [(50, 50, 20, 20), (150, 50, 40, 20)], "b": [(100, 100, 30, 30)]}


def yolo(folder, boxes=BOXES):
    return {
        f"{folder}/{stem}.txt": "".join(f"0 {x} {y} {w} {h}\n" for x, y, w, h in its)
        for stem, its in boxes.items()
    }


def voc(folder):
    def element(x, y, w, h):
        corners = {"xmin": x - w // 2, "ymin": y - h // 2, "xmax": x + w // 2, "ymax": y + h // 2}
        inner = "".join(f"<{tag}>{value}</{tag}>" for tag, value in corners.items())
        return f"<object><name>car</name><bndbox>{inner}</bndbox></object>\n"

    return {
        f"{folder}/{stem}.xml": f"<annotation>\n{''.join(element(*box) for box in its)}</annotation>\n"
        for stem, its in BOXES.items()
    }


def coco(file):
    images = [{"id": stem, "file_name": f"{stem}.jpg", "width": 400, "height": 300} for stem in BOXES]
    annotations = [
        {"id": x, "image_id": stem, "category_id": 1, "bbox": [x - w / 2, y - h / 2, w, h]}
        for stem, its in BOXES.items()
        for x, y, w, h in its
    ]
    content = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "car"}]}
    return {file: json.dumps(content)}


BOBS = {"a": [(50, 50, 21, 20), (149, 50, 42, 20)], "b": [(101, 99, 30, 32)]}
# The labels, their folder before and after, and whether each takes --hbb_dir.
RENAMES = {
    "usual to usual": (yolo("labels"), "labels", "labels_hbb", False, False),
    "usual to named": (yolo("labels"), "labels", "ann", False, True),
    "named to usual": (yolo("ann"), "ann", "labels", True, False),
    "named to named": (yolo("ann"), "ann", "work/2026/ann_done", True, True),
    "out of the dataset": (yolo("ann"), "ann", "../ann", True, True),
    "to labels_obb": (yolo("ann"), "ann", "labels_obb", True, True),
    "from labels_obb": (yolo("labels_obb"), "labels_obb", "turned", False, True),
    "voc": (voc("Annotations"), "Annotations", "xml", False, False),
    "voc to named": (voc("Annotations"), "Annotations", "ann", False, True),
    "coco": (coco("annotations/all.json"), "annotations/all.json", "annotations/v2.json", False, False),
    "coco's folder": (coco("annotations/all.json"), "annotations", "ann", False, True),
    "named coco": (coco("work/ann.json"), "work/ann.json", "work/done.json", True, True),
}


def make(folder, labels, images=(A, B)):
    """Each image has a false detection, and its last box is missed."""
    found = {f"../found/{image[7:-4]}.txt": "0 50 50 20 20 0.9\n0 300 200 30 30 0.8\n" for image in images}
    return write_files(
        folder / "data", dict.fromkeys(images) | {"classes.txt": "car\nbus\n"} | labels | found
    )


def review(root, hbb_dir=None):
    return open_review(root, hbb_dir=hbb_dir and root / hbb_dir, predictions=root.parent / "found")


def work(root, hbb_dir=None, images=(A,)):
    """Draw a box, and reject every finding."""
    with review(root, hbb_dir) as opened_review:
        for image in images:
            opened_review.add(image, 0, (200, 250, 20, 20))
        for finding in opened_review.findings():
            opened_review.reject(finding)


def undecided(root, hbb_dir=None):
    with opened(root, hbb_dir=hbb_dir and root / hbb_dir, predictions=root.parent / "found") as session:
        return sum(len(waiting(session, image)) for image in session.dataset.iter_images())


def move(root, old, new):
    (root / new).parent.mkdir(parents=True, exist_ok=True)
    (root / old).rename(root / new)


def restore(cli, root, hbb_dir=None, *more):
    return cli("restore", root, "--yes", *(["--hbb_dir", root / hbb_dir] if hbb_dir else []), *more)


def check_that_it_follows(cli, folder, case):
    labels, old, new, _, is_named = RENAMES[case]
    root, hbb_dir = folder / "data", new if is_named else None
    move(root, old, new)
    with review(root, hbb_dir) as opened_review:
        assert opened_review.findings() == []
        assert opened_review.report()["work"]["added"] == 1
    assert "Restored." in restore(cli, root, hbb_dir)[1]
    for file, content in labels.items():
        assert (root / file.replace(old, new)).read_text() == content
    assert not (root / old).exists()
    assert undecided(root, hbb_dir) == 5


@pytest.mark.parametrize("case", RENAMES)
def test_decisions_the_work_and_restore_points_follow(cli, tmp_path, case):
    labels, old, _, was_named, _ = RENAMES[case]
    work(make(tmp_path, labels), old if was_named else None)
    check_that_it_follows(cli, tmp_path, case)


@pytest.mark.parametrize("case", ["named to usual", "named coco"])
def test_they_follow_in_a_copy_of_the_dataset(cli, tmp_path, case):
    labels, old, _, was_named, _ = RENAMES[case]
    work(make(tmp_path / "first", labels), old if was_named else None)
    check_that_it_follows(cli, shutil.copytree(tmp_path / "first", tmp_path / "copy"), case)


OLD_CASES = "usual to usual", "named to usual", "voc to named", "coco"
WORK_OF_THE_RELEASE = """
import json, sys
from hbb2obb_gui import open_review
for root, hbb_dir, draws in json.loads(sys.argv[1]):
    with open_review(root, hbb_dir=hbb_dir and f"{root}/{hbb_dir}", predictions=f"{root}/../found") as review:
        if draws:
            review.add("images/a.jpg", 0, (200, 250, 20, 20))
        for finding in review.findings():
            review.reject(finding)
"""


@pytest.fixture(scope="module")
def by_the_release(tmp_path_factory):
    """A folder with a dataset for each case, as release 1.1.0 left it."""
    top, jobs = tmp_path_factory.mktemp("release"), []
    for case in OLD_CASES:
        labels, old, _, was_named, _ = RENAMES[case]
        jobs.append((str(make(top / case, labels)), old if was_named else None, True))
    jobs.append((str(make(top / "unwritten", yolo("labels"))), None, False))
    jobs += [(str(make(top / case, yolo("labels"))), None, True) for case in ("twins", "bob")]
    python_of(RELEASE, top)("-c", WORK_OF_THE_RELEASE, json.dumps(jobs))
    return top


@pytest.mark.parametrize("case", OLD_CASES)
def test_they_follow_in_a_store_of_the_last_release(cli, by_the_release, case):
    check_that_it_follows(cli, by_the_release / case, case)


def test_decisions_alone_follow_in_a_store_of_the_last_release(by_the_release):
    root = write_files(by_the_release / "unwritten/data", yolo("bob", BOBS))
    move(root, "labels", "ann")
    assert (undecided(root, "bob"), undecided(root, "ann")) == (5, 0)


def test_another_annotators_folder_gets_nothing_from_a_store_of_the_last_release(cli, by_the_release):
    root = write_files(by_the_release / "bob/data", yolo("labels_hbb", BOBS))
    shutil.rmtree(root / "labels")
    before = snapshot(root)
    assert "Restored" not in restore(cli, root)[1]
    assert (undecided(root), snapshot(root)) == (5, before)


def test_of_two_equal_folders_neither_is_guessed_and_the_way_out_works(cli, by_the_release):
    root = by_the_release / "twins/data"
    shutil.copytree(root / "labels", root / "copy")
    move(root, "labels", "ann")
    before = snapshot(root)
    _, out, err = restore(cli, root, "ann")
    assert "Restored" not in out and "can't be shown to be the same" in err and snapshot(root) == before
    move(root, "ann", "labels")
    assert undecided(root) == 0
    move(root, "labels", "ann")
    assert (undecided(root, "copy"), undecided(root, "ann")) == (6, 0)


@pytest.fixture
def root(tmp_path):
    work(root := make(tmp_path, yolo("labels")))
    return root


@pytest.mark.parametrize("name", ["copy", "labels_hbb"])
def test_a_copy_is_not_a_rename_even_where_it_becomes_the_usual_folder(cli, root, name):
    shutil.copytree(root / "labels", root / name)
    before = snapshot(root)
    assert "Restored" not in restore(cli, root, name)[1] and snapshot(root) == before
    assert (undecided(root, name), undecided(root, "labels")) == (6, 0)
    move(root, "labels", "ann")
    assert (undecided(root, name), undecided(root, "ann")) == (6, 0)


@pytest.mark.skipif(WINDOWS, reason="Windows doesn't note when a folder was renamed")
def test_a_copy_from_before_the_review_gets_nothing_once_the_original_is_deleted(tmp_path):
    root = make(tmp_path, yolo("bob") | yolo("ann"))
    undecided(root, "ann")
    undecided(root, "ann")  # The file system's clock moves on meanwhile.
    work(root, "ann", images=())
    shutil.rmtree(root / "ann")
    assert undecided(root, "bob") == 5


@pytest.mark.parametrize("boxes", [BOXES, BOBS], ids=["the originals", "his own"])
def test_another_annotators_folder_gets_nothing_by_taking_the_name(cli, root, boxes):
    move(root, "labels", "ann")
    write_files(root, yolo("labels", boxes))
    before = snapshot(root)
    assert "Restored" not in restore(cli, root)[1] and snapshot(root) == before
    assert (undecided(root), undecided(root, "ann")) == (5, 0)


def test_two_folders_swap_names(cli, root):
    write_files(root, yolo("bob", BOBS))
    with review(root, "bob") as bobs:
        bobs.delete(bobs.boxes(B)[0])
    for old, new in (("labels", "x"), ("bob", "labels"), ("x", "bob")):
        move(root, old, new)
    assert (undecided(root), undecided(root, "bob")) == (4, 0)
    restore(cli, root)
    assert (root / "labels/b.txt").read_text() == yolo("x", BOBS)["x/b.txt"]
    assert "200 250" in (root / "bob/a.txt").read_text()


def test_a_reviewed_folder_replaces_a_deleted_one(cli, root):
    write_files(root, yolo("bob", BOBS))
    with review(root, "bob") as bobs:
        bobs.delete(bobs.boxes(B)[0])
    shutil.rmtree(root / "labels")
    move(root, "bob", "labels")
    assert undecided(root) == 4
    restore(cli, root)
    assert snapshot(root / "labels") == {f[2:]: text.encode() for f, text in yolo("x", BOBS).items()}
    assert sorted(path.name for path in root.iterdir()) == [STORE_FOLDER, "classes.txt", "images", "labels"]


def test_labels_that_another_program_wrote_anew_keep_their_decisions(root):
    files = snapshot(root / "labels")
    shutil.rmtree(root / "labels")
    write_files(root / "labels", {name: b"\n" + content for name, content in files.items()})
    assert undecided(root) == 0


@pytest.mark.parametrize("name", ["labels", "labels_hbb"])
def test_restore_makes_no_folder_where_the_labels_have_gone(cli, tmp_path, name):
    work(root := make(tmp_path, yolo(name)))
    shutil.rmtree(root / name)
    assert "Restored" not in restore(cli, root)[1] and not (root / name).exists()
    (root / name).mkdir()
    assert "Restored." in restore(cli, root)[1]
    assert (root / name / "a.txt").read_text() == yolo("x")["x/a.txt"]


@pytest.mark.parametrize(
    "renames",
    [
        [("labels", "labels_hbb")],
        [("labels/val", "labels/valid"), ("images/val", "images/valid")],
    ],
)
def test_the_folders_of_splits(cli, tmp_path, renames):
    images = "images/train/a.jpg", "images/val/a.jpg"
    labels = yolo("labels/train", {"a": BOXES["a"]}) | yolo("labels/val", {"a": BOXES["b"]})
    root = make(tmp_path, labels, images)
    originals = sorted(snapshot(root).values())
    work(root, images=images)
    for old, new in renames:
        move(root, old, new)
    shutil.copytree(tmp_path / "found/val", tmp_path / "found/valid")
    names = snapshot(root).keys()
    assert undecided(root) == 0
    assert "Restored." in restore(cli, root)[1]
    assert (snapshot(root).keys(), sorted(snapshot(root).values())) == (names, originals)


def test_one_splits_own_folder_leaves_and_comes_back(cli, tmp_path):
    images = "train/images/a.jpg", "valid/images/b.jpg"
    files = (
        dict.fromkeys(images)
        | yolo("train/labels", {"a": BOXES["a"]})
        | yolo("valid/labels", {"b": BOXES["b"]})
    )
    root = write_files(tmp_path / "data", files | {"../found/train/a.txt": "", "../found/valid/b.txt": ""})
    originals = snapshot(root)
    work(root, images=images)
    move(root, "valid/labels", "valid/ann")
    assert "Restored." in restore(cli, root, "valid/ann")[1]
    assert (root / "valid/ann/b.txt").read_bytes() == originals["valid/labels/b.txt"]
    assert undecided(root) == 0
    move(root, "valid/ann", "valid/labels")
    assert undecided(root) == 1
    restore(cli, root)
    assert snapshot(root) == originals


def test_labels_move_from_beside_the_images_into_a_folder(cli, tmp_path):
    work(root := make(tmp_path, yolo("images")))
    for name in ("a.txt", "b.txt"):
        move(root, f"images/{name}", f"labels/{name}")
    assert undecided(root) == 0
    restore(cli, root)
    assert (root / "labels/a.txt").read_text() == yolo("x")["x/a.txt"]
    assert not (root / "images/a.txt").exists()


@pytest.mark.parametrize("case", ["usual to usual", "named to named", "voc to named", "coco"])
def test_a_killed_launchs_unsaved_edits_follow(tmp_path, case):
    labels, old, new, was_named, is_named = RENAMES[case]
    root = make(tmp_path, labels)
    with opened(root, hbb_dir=root / old if was_named else None) as session:
        delete(session, B)
        session.save()
        delete(session, A)
        session.store.before_closing = lambda: None  # As at a kill.
    move(root, old, new)
    for _ in range(2):  # The first recovers and saves.
        with review(root, new if is_named else None) as opened_review:
            assert [len(opened_review.boxes(image)) for image in (A, B)] == [1, 0]
    assert not (root / old).exists()


def test_a_killed_batch_is_taken_back_in_the_renamed_folder(root):
    before = (root / "labels/b.txt").read_bytes()
    with opened(root) as session:
        session.store.history.open_batch([Rewrite("labels/b.txt", before, b"")])
    (root / "labels/b.txt").write_bytes(b"")
    move(root, "labels", "labels_hbb")
    assert undecided(root) == 0
    assert (root / "labels_hbb/b.txt").read_bytes() == before


def test_the_remembered_folder_and_a_names_file_in_it_follow_across_remaps(cli, tmp_path):
    root = make(tmp_path, yolo("ann"))
    move(root, "classes.txt", "ann/classes.txt")
    originals = snapshot(root / "ann")
    work(root, "ann")
    for _ in range(2):
        cli("remap", root, "--class_map", "0=1,1=0")
    move(root, "ann", "done")
    assert "Restored." in restore(cli, root, None, "--to", 3)[1]
    with opened(root) as session:
        assert [each.new_ids for each in session.store.renumberings.remaps()] == [{"done": {0: 1, 1: 0}}]
    assert "Restored." in restore(cli, root)[1]
    assert (snapshot(root / "done"), (root / "ann").exists()) == (originals, False)


def test_the_ids_of_named_classes_follow(tmp_path):
    root = make(tmp_path, voc("ann"))
    (root / "classes.txt").unlink()
    opened(root, hbb_dir=root / "ann").close()
    write_files(root, {"ann/b.xml": voc("x")["x/b.xml"].replace("car", "bus")})
    move(root, "ann", "done")
    with opened(root, hbb_dir=root / "done") as session:
        assert session.dataset.names.by_id == {0: "car", 1: "bus"}


def test_the_record_of_orient_follows_both_folders(root):
    write_files(root, {"labels_obb/a.txt": "0 40 40 60 40 60 60 40 60\n"})
    with opened(root, hbb_dir=root / "labels_obb") as session:
        ORIENTED_FROM.set(session.store, {"labels_obb": ""})
    move(root, "labels", "upright")
    move(root, "labels_obb", "labels")
    with opened(root) as session:
        assert upright_source(session.dataset, session.store) == "upright"
    assert undecided(root, "upright") == 0


def test_a_package_that_is_out_comes_back_to_the_renamed_folder_alone(cli, root, tmp_path):
    assert cli("split", root, "--among", "cy,di", "--out", tmp_path / "out")[0] == 0
    (package,) = (each for each in (tmp_path / "out").iterdir() if (each / B).exists())
    with open_review(package) as theirs:
        theirs.delete(theirs.boxes(B)[0])
    move(root, "labels", "ann")
    write_files(root, yolo("labels", BOBS))
    status, _, err = cli("collect", root, package)
    assert status == 2 and "Collect it into those, with --hbb_dir ann." in err
    assert cli("collect", root, package, "--hbb_dir", root / "ann")[0] == 0
    assert (root / "ann/b.txt").read_text() == ""
