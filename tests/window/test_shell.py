"""Keys, lists, menus, the start page, and what the window remembers."""

from types import SimpleNamespace

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QHeaderView,
    QLabel,
    QLineEdit,
    QSlider,
    QWidget,
)

from hbb2obb_gui.ui.commands.keymap import canonical
from hbb2obb_gui.ui.commands.table import COMMANDS
from tests.every_kind import A_LINES, A
from tests.support import REPOSITORY, WINDOWS, write_files
from tests.window.annotator import NO_KEY

CONTROLS = (QAbstractButton, QAbstractItemView, QAbstractSpinBox, QComboBox, QLineEdit, QSlider)
DIALOGS = ["model", "class_map", "classes", "remap", "revert", "report", "export", "import", "merge"]


def nameless_controls(parent):
    return [
        f"{type(widget).__name__} in {type(widget.parent()).__name__}"
        for widget in parent.findChildren(QWidget)
        if isinstance(widget, CONTROLS)
        and widget.isVisible()
        and not widget.accessibleName()
        and not isinstance(widget, QHeaderView)
        and not widget.objectName().startswith("qt_")
        and not isinstance(widget.parent(), QLineEdit)
    ]


def test_no_key_has_two_commands_and_every_command_has_a_handler(me):
    keys = [canonical(key) for command in COMMANDS.values() for key in command.keys]
    assert len(keys) == len(set(keys))
    assert all(keys)
    actions = me.window.dispatcher.actions
    assert [name for name, action in actions.items() if not action.isEnabled()] == ["open_crop"]
    me.press("G")
    assert actions["open_crop"].isEnabled()


def test_the_docs_list_the_keys_of_the_table(qapp):
    from scripts.write_keys_page import page

    assert (REPOSITORY / "docs/keys.md").read_text(encoding="utf-8") == page()


def test_every_control_has_an_accessible_name(me):
    assert me.window.findChild(QWidget, "canvas") is me.canvas
    assert nameless_controls(me.window) == []
    for name in [*DIALOGS, "learn", "problems", "shortcuts", "pick_class"]:
        me.look()
        me.menu(name)
        dialog = me.dialog()
        assert nameless_controls(dialog) == [], name
        dialog.reject()


def test_keys_work_wherever_the_focus_is_but_in_a_text_field(me):
    me.page.thresholds.confidence.setFocus()
    me.press("E")
    assert len(me.lines) == 7
    me.press("/")
    me.type("exb")
    assert (len(me.lines), me.page.images.search.text()) == (7, "exb")
    me.press("Esc")
    assert me.canvas.hasFocus()


def test_a_cyrillic_layout_uses_the_keys_position(me, monkeypatch):
    monkeypatch.setattr("hbb2obb_gui.ui.commands.keymap.sys", SimpleNamespace(platform="linux"))
    me.look()
    where_e_is = 26
    QApplication.sendEvent(
        me.canvas, QKeyEvent(QEvent.Type.KeyPress, ord("У"), NO_KEY, where_e_is, 0, 0, "у")
    )
    assert len(me.lines) == 7


def test_rebound_keys_and_the_theme_outlive_the_window(me, launch, data):
    me.menu("shortcuts")
    dialog = me.dialog()
    dialog.fields["accept"][1].setKeySequence(QKeySequence("X"))
    me.push("Save", dialog)
    assert "both" in dialog.error.text()
    dialog.fields["accept"][1].setKeySequence(QKeySequence("J"))
    me.push("Save", dialog)
    me.menu("theme_light")
    me.window.showNormal()
    me.window.resize(790, 610)
    me.activate()
    me.quit()
    again = launch(data)
    assert again.window.height() == 610
    assert again.window.palette().window().color().lightness() > 200
    again.press("E")
    assert again.lines == A_LINES
    again.press("J")
    assert len(again.lines) == 7


def test_esc_closes_the_keys_dialog_and_is_not_taken_as_a_new_key(me):
    me.menu("shortcuts")
    dialog = me.dialog()
    me.press("Esc")
    assert not dialog.isVisible()


def test_nothing_is_decided_behind_the_help(me):
    me.press("Shift+?")
    assert "Enter, E: Accept the finding" in me.window.help.accessibleDescription()
    assert not me.window.help.grab().isNull()
    me.press("Return")
    assert me.window.help.isHidden()
    assert me.lines == A_LINES


def test_the_image_list_filters_and_the_keys_follow_it(me):
    panel = me.page.images
    me.until(lambda: panel.rows.row_text(0) == "images/a.png: 6 undecided")
    panel.classes.setCurrentIndex(panel.classes.findText("bus"))
    panel.classes.activated.emit(0)
    assert me.cursor.order.numbers.tolist() == [0, 1]
    me.press("D", "D")
    assert me.title == "b.png"
    panel.kinds.setCurrentIndex(panel.kinds.findText("Duplicate"))
    panel.sorting.setCurrentIndex(1)
    panel.kinds.activated.emit(0)
    assert me.cursor.order.numbers.tolist() == [0]


def test_typing_a_name_goes_to_the_image(me):
    me.press("/")
    me.type("C.P")
    me.press("Return")
    assert (me.title, me.lines) == ("c.png", [])


def test_the_start_page_lists_recent_folders(me, launch, data):
    me.quit()
    start = launch()
    assert start.window.windowTitle() == "hbb2obb-review"
    start.press("Return")
    start.until(lambda: start.window.workspace)
    start.wait_until_ready()
    assert (start.title, start.legend["extra"]) == ("a.png", 2)


def test_users_text_stays_text(launch, tmp_path):
    name = "&lt;[x] 50%" if WINDOWS else "<b>[x] 50%"
    files = {
        f"images/{name}.png": None,
        f"labels_hbb/{name}.txt": A + "<i>x 1\n",
        "classes.txt": "<h1>a\n<img src=x>\n&c\n",
    }
    me = launch(write_files(tmp_path / "odd", files))
    assert me.title == f"{name}.png"
    assert me.page.findings.title.text() == "Duplicate: <img src=x>"
    labels = [label for label in me.window.findChildren(QLabel) if "<" in label.text()]
    assert len(labels) >= 2
    assert all(label.textFormat() == Qt.TextFormat.PlainText for label in labels)


def test_labels_that_lie_elsewhere_are_offered_and_then_remembered(launch, tmp_path):
    data = write_files(tmp_path / "set", {"images/a.png": None, "from/marie/a.txt": A})
    me = launch(data)
    me.until(lambda: "from/marie" in me.banners)
    me.push("Use from/marie")
    me.until(lambda: me.lines == A_LINES)
    assert me.window.workspace.status.labels.text() == "Labels: from/marie/, pixels"
    me.quit()
    assert launch(data).lines == A_LINES


def test_a_label_file_with_no_image_heads_the_queue(launch, data):
    write_files(data, {"labels_hbb/gone.txt": A})
    me = launch(data)
    me.until(lambda: "labels_hbb/gone.txt" in me.banners)
    me.window.banners.clear("orphans")
    me.press("L")
    assert "labels_hbb/gone.txt" in me.banners
    me.push("Keep")
    assert (me.index.undecided_orphans, (data / "labels_hbb/gone.txt").read_text()) == ([], A)
    me.press("Ctrl+Z")
    assert me.controller.review.store.journal.records("labels_hbb/gone.txt") == ()


@pytest.mark.parametrize("name", ["other-tools/kitti", "sahi-coco"])
def test_a_folder_that_cannot_be_reviewed_as_it_is_offers_the_import(launch, shared_copy, name):
    me = launch(shared_copy(name))
    me.until(lambda: "KITTI" in me.banners or "COCO" in me.banners)
    me.push("Import it")
    assert "Import" in me.dialog().windowTitle()
