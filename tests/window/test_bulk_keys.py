"""A key that acts on many things says beforehand what it will do, and then does that."""

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from tests.support import write_files


def street(tmp_path, images=1, extras=2):
    """Each image has a conflict, a missed box, a matched one, and extras."""
    files = {"classes.txt": "car\nbus\n"}
    more = "".join(f"0 {10 + 12 * n} 200 10 10 0.8\n" for n in range(extras))
    for name in range(images):
        files[f"images/{name}.png"] = None
        files[f"labels_hbb/{name}.txt"] = "0 50 50 40 40\n0 150 50 40 40\n0 250 50 40 40\n"
        files[f"found/{name}.txt"] = f"1 50 50 40 40 0.9\n0 250 50 40 40 0.9\n{more}"
    root = write_files(tmp_path / "street", files)
    return root, "--predictions", root / "found"


def open_gallery(me):
    me.press("G")
    page = me.window.workspace.gallery_page
    me.until(page.gallery.is_ready)
    return page


def test_the_keys_for_a_whole_image_and_for_a_selection(launch, tmp_path):
    me = launch(*street(tmp_path))
    assert me.hint.endswith("Shift+Enter: add 2 boxes · Shift+X: dismiss 2 extras · M: check off 4 findings")
    me.press("Ctrl+A")
    assert "Enter: keep 1 box, and change 1 box   X: keep 2 boxes   C: set the class of 3 boxes   " in me.hint
    assert "delete 3 boxes" in me.hint and "flag 2 findings" in me.hint
    me.click(10, 200, Qt.KeyboardModifier.ControlModifier)
    assert "Enter: keep 1 box, add 1 box, and change 1 box   X: keep 2 boxes, and dismiss 1 extra" in me.hint
    assert "set the class of 3 boxes, and add 1 box" in me.hint
    me.press("Return")
    assert me.lines == ["1 50 50 40 40\n", "0 150 50 40 40\n", "0 250 50 40 40\n", "0 10 200 10 10\n"]
    assert "Shift+Enter" not in me.hint


def test_many_extras_are_counted_later_and_a_key_that_comes_first_asks(launch, tmp_path):
    me, asked = launch(*street(tmp_path, extras=30)), []
    me.until(lambda: "Shift+Enter: add 30 boxes" in me.hint)
    me.press("X")
    assert "accept 29 extras (counting…)" in me.hint
    me.when_asked(lambda box: (asked.append(box.text()), QTest.keyClick(box, Qt.Key.Key_Return)))
    me.press("Shift+Return")
    assert asked == ["This will add 29 boxes."] and len(me.lines) == 3
    me.activate()
    me.until(lambda: "Shift+Enter: add 29 boxes" in me.hint)
    me.press("Shift+Return")
    assert len(me.lines) == 32


def test_the_gallery_counts_many_images_in_a_thread_and_never_does_more_than_it_said(launch, tmp_path):
    root, *options = street(tmp_path, images=9)
    me = launch(root, *options)
    page = open_gallery(me)
    me.press("Ctrl+A")
    assert "accept 36 crops (counting…)" in page.hints.text()
    me.until(lambda: "Enter: keep 9 boxes, add 18 boxes, and change 9 boxes" in page.hints.text())
    assert "delete 18 boxes" in page.hints.text() and "flag 36 findings" in page.hints.text()
    (root / "labels_hbb/8.txt").write_text("1 50 50 40 40\n0 150 50 40 40\n0 250 50 40 40\n")
    me.press("Return")
    assert "changed meanwhile" in me.banners and not me.controller.review.steps.done
    me.until(lambda: "Enter: keep 9 boxes, add 18 boxes, and change 8 boxes" in page.hints.text())
    me.activate()
    me.press("Return")
    edits = [edit for change in me.controller.review.steps.done[-1].changes for edit in change.edits]
    assert (sum(edit.old is None for edit in edits), len(edits)) == (18, 26)
