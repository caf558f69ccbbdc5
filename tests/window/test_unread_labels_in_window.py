"""Labels that aren't read, and images that no file has a place for."""

from tests.dataset.test_ways_in import BOX, COCO, CVAT
from tests.support import snapshot, write_files


def draw(me):
    me.press("W")
    me.drag((50, 50), (120, 100))
    me.press("Ctrl+S")


def test_new_labels_are_begun_beside_unread_ones_only_when_asked(launch, tmp_path):
    before = snapshot(root := write_files(tmp_path / "data", {"images/b.jpg": None, "boxes.xml": CVAT}))
    me = launch(root, "--model", "none")
    me.until(lambda: "boxes.xml" in me.banners and me.index.is_complete)
    assert me.banners.count("boxes.xml") == 1
    draw(me)
    assert "Nothing was changed" in me.banners and snapshot(root) == before
    workspace = me.window.workspace
    me.push("Begin new labels")
    me.until(lambda: me.window.workspace is not workspace)
    me.wait_until_ready()
    draw(me)
    assert (root / "labels_hbb/b.txt").read_text().count("\n") == 1


def test_a_labelled_dataset_names_its_other_labels_once(launch, tmp_path):
    root = write_files(tmp_path / "data", {"images/b.jpg": None, "labels/b.txt": BOX, "boxes.xml": CVAT})
    me = launch(root, "--model", "none")
    me.until(lambda: "boxes.xml" in me.banners and me.index.is_complete)
    assert me.banners.count("boxes.xml") == 1


def test_an_image_of_an_unlisted_split_says_why_it_is_only_viewed(launch, tmp_path):
    files = {"test/c.jpg": None, "val/b.jpg": None, "annotations/instances_val.json": COCO}
    me = launch(write_files(tmp_path / "data", files), "--model", "none")
    assert me.title == "c.jpg" and "can only be viewed" in me.hint
