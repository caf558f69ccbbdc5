"""A review by mouse alone, and the clipboard's keys."""

from PySide6.QtCore import QMimeData, QPointF, Qt
from PySide6.QtGui import QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from hbb2obb_gui.findings.kinds import CONFLICT, EXTRA, MISSED
from hbb2obb_gui.review.gallery_items import BOXES, ONLY_FLAGGED, Choice
from hbb2obb_gui.ui.panels.hint_line import HintButton
from tests.every_kind import A_LINES, B
from tests.window.annotator import LEFT, NO_KEY


def hint_button(me, words):
    me.look()
    buttons = me.window.findChildren(HintButton)
    return next(each for each in buttons if each.isVisible() and words in each.hint.text)


def click_hints(me, *texts):
    for words in texts:
        QTest.mouseClick(hint_button(me, words), LEFT)


def right_click(me, x, y):
    me.look()
    me.click(x, y, button=Qt.MouseButton.RightButton)
    return {each.text().split("\t")[0]: each for each in QApplication.activePopupWidget().actions()}


def choose(action):
    menu = QApplication.activePopupWidget()
    QTest.mouseClick(menu, LEFT, NO_KEY, menu.actionGeometry(action).center())


def click_row(rows, row, modifier=NO_KEY):
    QTest.mouseClick(rows.viewport(), LEFT, modifier, rows.visualRect(rows.model().index(row, 0)).center())


def widen(me):
    me.window.showNormal()
    me.window.resize(1600, 900)
    me.qtbot.wait(30)


def test_a_whole_image_is_reviewed_with_the_buttons(me, data):
    widen(me)
    click_hints(me, "add this car", "flag")
    me.push("Go on")
    click_hints(me, "change to bus", "keep the box", "delete the later box", "keep the box", "next image")
    assert me.title == "b.png"
    kept = [A_LINES[0], "1 150 50 40 40\n", *A_LINES[2:4], A_LINES[5], "0 250 250 40 40\n"]
    assert (data / "labels_hbb/a.txt").read_text() == "".join(kept)


def test_clicking_on_in_rejects_place_changes_no_label(me):
    widen(me)
    place = hint_button(me, "dismiss it").geometry().center()
    for _ in range(6):
        me.look()
        QTest.mouseClick(me.page.hint_line.childAt(place), LEFT)
    assert "This image is done" in me.hint and me.lines == A_LINES


def test_a_double_click_on_a_button_decides_once(me):
    button = hint_button(me, "add this car")
    QTest.mouseDClick(me.window.windowHandle(), LEFT, NO_KEY, button.mapTo(me.window, button.rect().center()))
    assert len(me.lines) == 7


def test_the_buttons_that_do_not_fit_are_in_a_menu(me):
    me.window.showNormal()
    me.window.resize(800, 600)
    me.qtbot.wait(30)
    me.push("…")
    choose(next(each for each in QApplication.activePopupWidget().actions() if "Flag" in each.text()))
    assert me.page.hint_line.is_taking_note


def test_right_click_offers_what_applies_there(me):
    offers = right_click(me, 150, 50)
    assert {"Change to bus", "Keep car", "Delete the box", "Duplicate"} <= offers.keys()
    choose(offers["Copy"])
    offers = right_click(me, 350, 100)
    assert "Delete the box" not in offers and "Change to bus" not in offers
    choose(offers["Paste car"])
    assert me.lines == [*A_LINES, "0 158 58 40 40\n"]
    offers = right_click(me, 50, 50)
    assert "Keep car" not in offers
    choose(offers["Delete the box"])
    assert me.lines[0] == A_LINES[1]


def test_detections_that_arrive_under_the_menu_wait_for_its_choice(me, monkeypatch):
    with monkeypatch.context() as undetected:
        undetected.setattr(me.controller.review.comparer, "detected", lambda image, **_: None)
        me.press("D")
        offers = right_click(me, 100, 100)
    me.controller.detections_arrived("images/b.png")
    assert me.cursor.compared.detected is None
    choose(offers["Delete the box"])
    assert me.lines == []
    me.until(lambda: me.cursor.compared.detected is not None)


def test_a_double_click_on_a_box_sets_its_class(me):
    me.look()
    QTest.mouseDClick(me.window.windowHandle(), LEFT, NO_KEY, me.canvas.mapTo(me.window, me.point(50, 50)))
    classes = me.dialog().list
    QTest.mouseClick(classes.viewport(), LEFT, NO_KEY, classes.visualItemRect(classes.item(2)).center())
    assert classes.isVisible()  # It would catch a second click.
    me.until(lambda: me.lines == ["2 50 50 40 40\n", *A_LINES[1:]])
    me.activate()
    me.press("C")
    assert me.dialog().list.currentRow() == 2


def test_two_clicks_draw_a_box(me):
    widen(me)
    me.press("W")
    me.click(10, 10)
    me.press("Esc")
    assert me.canvas.drawing and not me.canvas.begun
    me.click(300, 100)
    me.click(300, 100)
    assert me.lines == A_LINES and "opposite corner" in me.hint and not me.banners
    me.click(360, 140)
    assert me.lines == [*A_LINES, "0 330 120 60 40\n"] and not me.canvas.drawing


def test_a_first_corner_does_not_follow_to_the_next_image(me):
    me.press("W")
    me.click(300, 100)
    me.press("D")
    me.look()
    me.click(360, 140)
    assert me.lines == [B]


def test_the_clipboards_keys_and_the_previous_images_boxes(me):
    me.press("Ctrl+A")
    assert me.cursor.view.selection == (0, 1, 2, 3, 4, 5)
    me.press("Esc", "Tab", "Ctrl+C", "D", "Ctrl+V", "Ctrl+D")
    assert me.lines == [B, A_LINES[0], "0 58 58 40 40\n"]
    me.press("D", "V")
    me.click(390, 290)
    me.click(120, 120)
    assert "add 2 boxes" in me.hint and me.lines == []
    me.press("Return")
    assert me.lines == [A_LINES[0], "0 58 58 40 40\n"]


def test_a_selected_box_shows_its_detection_and_a_key_takes_it(launch, data):
    (data / "labels_hbb/a.txt").write_text("0 50 50 70 40\n", newline="")
    me = launch(data, "--predictions", data / "predictions")
    me.click(50, 50)
    assert me.canvas.scene.matches.bounds.tolist() == [[50, 50, 40, 40]]
    me.press("Q")
    assert me.lines == [A_LINES[0]]


def test_the_lists_lead_back_to_a_fix_and_to_any_box(me):
    widen(me)
    lists = me.page.findings.lists
    me.press("Return")
    assert [lists.tabText(0), lists.tabText(1), lists.findings.row_text(0)] == [
        "Findings 6",
        "Boxes 7",
        "Extra: car, added",
    ]
    click_row(lists.findings, 0)
    assert me.cursor.view.selection == (6,) and me.page.findings.reason.text().startswith("Added by")
    lists.setCurrentIndex(1)
    click_row(lists.boxes, 1)
    assert me.kind is CONFLICT
    click_row(lists.boxes, 0, Qt.KeyboardModifier.ControlModifier)
    assert me.cursor.view.selection == (1, 0)


def test_a_drop_whose_source_has_quit_gets_a_notice(me):
    nothing = QMimeData()
    me.window.dropEvent(QDropEvent(QPointF(9, 9), Qt.DropAction.CopyAction, nothing, LEFT, NO_KEY))
    assert "Drop it again" in me.banners and me.title == "a.png"


def test_the_gallery_offers_only_what_does_something(me):
    widen(me)
    me.press("G")
    page = me.window.workspace.gallery_page

    def offered(what):
        page.gallery.choose(Choice(what))
        return [each.command for each in page.hints.hints]

    assert offered(EXTRA) == [
        "accept",
        "reject",
        "pick_class",
        "select_all",
        "flag",
        "open_crop",
        "gallery",
    ]
    assert offered(BOXES) == ["pick_class", "select_all", "delete", "open_crop", "gallery"]
    assert offered(ONLY_FLAGGED) == ["gallery"]
    assert "delete" in offered(MISSED) and "sees nothing in your box" in page.hints.text()
    click_hints(me, "open its image")
    assert me.kind is MISSED and me.page.isVisible()


def test_a_number_can_be_typed_over_a_fields_words(me):
    me.menu("model")
    dialog = me.dialog()
    dialog.use_model.click()
    dialog.fields["imgsz"].setFocus()
    dialog.fields["imgsz"].lineEdit().setCursorPosition(3)
    me.type("1920")
    assert dialog.fields["imgsz"].number() == 1920


def test_a_stated_encoding_that_does_not_fit_is_told(launch, data):
    (data / "classes.txt").write_bytes("машина\nавтобус\nгрузовик\n".encode("cp1251"))
    assert "is not all ascii" in launch(data, "--model", "none", "--encoding", "ascii").banners


def test_classes_that_a_class_map_leaves_out_are_named(launch, data):
    me = launch(data, "--predictions", data / "predictions", "--class_map", "0=0,1=1")
    assert "pairs them with nothing: truck." in me.banners
