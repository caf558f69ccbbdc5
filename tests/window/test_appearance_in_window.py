"""The crops are embedded beforehand, so the window's child process needs no model."""

import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.findings.kinds import UNLIKE
from hbb2obb_gui.review.cursor import meanwhile
from tests.appearance.tiles import WRONG, make_tiles, use_colours
from tests.support import write_files


@pytest.fixture
def judged(launch, tmp_path, monkeypatch):
    use_colours(monkeypatch)
    open_review(tiles := make_tiles(tmp_path / "tiles"), model="none", appearance=True).close()
    me = launch(tiles, "--no-appearance")
    assert "With no detector" in me.banners and not me.index.queue_length
    me.push("Judge by appearance (downloads DINOv2-small: 88 MB")
    me.until(lambda: me.index.queue_length >= 2 and me.index.is_complete)
    return me


def test_an_unlike_box_shows_its_neighbours_and_enter_takes_their_class(judged):
    me = judged
    me.controller.run(me.cursor.open, WRONG)
    me.until(lambda: len(me.page.findings.alike.crops) == 4)
    assert (me.kind, me.page.findings.title.text()) == (UNLIKE, "Unlike: red → blue")
    assert [name for name, _ in me.page.findings.alike.crops] == ["blue"] * 4
    assert "Enter: change to blue" in me.hint
    me.press("Return")
    assert me.lines[1].startswith("1 ")


def test_the_gallery_sorts_by_oddness_and_gathers_what_is_alike(judged):
    me = judged
    me.press("G")
    gallery = me.window.workspace.gallery_page.gallery
    gallery.kinds.setCurrentIndex(gallery.kinds.count() - 1)
    gallery.orders.setCurrentText("Oddest first")
    first = [gallery.grid.items.image(place) for place in range(2)]
    assert WRONG in first
    gallery.grid.selection.go_to(first.index(WRONG))
    (chosen,) = gallery.selected()
    me.press("K")
    assert gallery.orders.currentText() == "Most like the first"
    assert gallery.selected() == [chosen] and gallery.grid.selection.cursor == 0


def test_more_like_this_on_the_canvas_gathers_the_other_mistakes(judged, tmp_path):
    me, workspace = judged, judged.window.workspace
    labels, key = tmp_path / "tiles/labels/train/20.txt", workspace.review.comparer.appearances.key
    labels.write_text(labels.read_text().replace("\n1 ", "\n0 ", 1))
    workspace.appearance.start()
    me.until(lambda: workspace.review.comparer.appearances.key != key and me.index.is_complete)
    me.controller.run(me.cursor.open, WRONG)
    me.press("1")  # Mending one comes before looking for the rest.
    me.controller.run(me.cursor.open, WRONG)
    me.controller.run(me.cursor.select, [1])
    me.press("K")
    items = workspace.gallery_page.gallery.grid.items
    assert (items.of_boxes, items.choice.class_id, items.image(0)) == (True, 0, "images/train/20.png")


def test_enter_never_writes_another_class_than_the_crop_shows(judged, tmp_path):
    me, workspace = judged, judged.window.workspace
    (tmp_path / "tiles/classes.txt").write_text("red\nblue\ngreen\n")
    me.controller.run(meanwhile.look_for_outside_changes, me.cursor)
    me.until(
        lambda: workspace.review.comparer.appearances.result.names >= {(2, "green")} and me.index.is_complete
    )
    me.press("G")
    grid, key = workspace.gallery_page.gallery.grid, workspace.review.comparer.appearances.key
    grid.selection.go_to([grid.items.image(place) for place in range(2)].index(WRONG))
    for labels in (tmp_path / "tiles/labels/train").iterdir():
        labels.write_text(labels.read_text().replace("\n1 ", "\n2 "))
    workspace.appearance.start()
    me.until(
        lambda: workspace.review.comparer.appearances.key != key and workspace.gallery_page.gallery.is_ready()
    )
    me.press("Return")
    assert not workspace.review.documents.dirty


def test_a_twin_across_splits_is_announced_unasked(launch, tmp_path):
    tiles = make_tiles(tmp_path / "tiles")
    me = launch(write_files(tiles, {"images/val/a.png": (tiles / WRONG).read_bytes()}), "--model", "none")
    me.until(lambda: "1 held-out image is near-identical to one in train" in me.banners)


def test_without_the_model_the_window_offers_the_download_and_goes_on(launch, data, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    me = launch(data, "--predictions", data / "predictions", "--appearance")
    me.until(lambda: "appearance is not judged" in me.banners)
    me.press("Return")
    assert len(me.lines) == 7
