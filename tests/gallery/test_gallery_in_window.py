from hbb2obb_gui.review.gallery_items import BOXES, State
from tests.window.conftest import launch, me  # noqa: F401


def test_its_keys_get_past_the_windows_own(me):  # noqa: F811
    me.press("G")
    gallery = me.window.workspace.gallery_page.gallery
    grid, side = gallery.grid, gallery.grid.side
    me.press("Right", "Shift+Right", "Shift+Right")
    assert grid.selection.places.tolist() == [1, 2, 3]
    me.press("+")
    assert grid.side > side
    me.press("-", "PgDown", "Ctrl+A")
    assert grid.side == side and len(gallery.selected()) == len(grid.items) == 8

    gallery.kinds.setCurrentIndex(gallery.kinds.findData(BOXES))
    me.until(gallery.is_ready)
    me.press("2")
    assert grid.items.states[0] == State.CHANGED and me.lines[0] == "2 50 50 40 40\n"
    me.press("End", "Space")
    assert not gallery.isVisible() and me.cursor.compared.image == "images/b.png"
    me.press("G")
    assert gallery.selected()[0].image == "images/b.png"
