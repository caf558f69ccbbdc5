import csv
import shutil
import subprocess

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QHBoxLayout, QLabel, QLineEdit, QWidget

from hbb2obb_gui.findings.overlap.measures import Pair
from hbb2obb_gui.ui.inspector.panel import InspectorPanel
from hbb2obb_gui.ui.pdf import print_html
from tests.support import write_image


@pytest.fixture
def panel(qtbot):
    """Beside a field that stands in for the canvas, and holds the focus."""
    window = QWidget()
    window.canvas, inspector = QLineEdit(), InspectorPanel()
    row = QHBoxLayout(window)
    row.addWidget(window.canvas)
    row.addWidget(inspector)
    inspector.setFixedSize(340, 600)
    qtbot.addWidget(window)
    with qtbot.waitActive(window):
        window.show()
    window.canvas.setFocus()
    yield inspector


def shown_text(panel):
    return "\n".join(label.text() for label in panel.findChildren(QLabel) if label.isVisible())


def retype(qtbot, field, text):
    field.selectAll()
    qtbot.keyClicks(field, text)


def show_car(panel, shift=0):
    predicted, truth = (100 + shift, 100, 200 + shift, 200), (100, 100, 200, 200)
    panel.show_live(Pair(predicted, truth, (640, 480), 0.5, "<b>Car", 0.87, ("D", "B")))


def test_it_starts_as_a_calculator_with_four_presets(panel, qtbot):
    assert not panel.modes.isVisible()
    found = [panel.comparison.iou]
    for _ in range(3):
        qtbot.keyClick(panel.calculator.preset, Qt.Key.Key_Down)
        found.append(panel.comparison.iou)
    assert found == pytest.approx([0.625, 0.227273, 1, 0], abs=1e-6)
    assert "8900 px²" in shown_text(panel)


def test_changing_the_format_keeps_the_boxes(panel, qtbot):
    typed = []
    for _ in range(2):
        qtbot.keyClick(panel.calculator.box_format, Qt.Key.Key_Down)
        typed.append([field.text() for field in panel.calculator.boxes["Predicted"]])
        assert panel.comparison.iou == 0.625
    assert typed == [["120", "90", "200", "170"], ["220", "175", "200", "170"]]


def test_a_bad_field_is_named_and_no_stale_figure_stays(panel, qtbot):
    x2 = panel.calculator.boxes["Truth"][2]
    retype(qtbot, x2, "100")
    assert "Truth x2 is 100, so the corners are reversed" in shown_text(panel)
    assert not panel.results.isVisible() and not panel.csv_button.isEnabled()
    retype(qtbot, x2, "340")
    retype(qtbot, panel.calculator.threshold, "0.7")
    assert "Fail: IoU 0.625 < 0.7" in shown_text(panel)


def test_live_figures_follow_the_pair(panel):
    show_car(panel)
    assert "perfect match" in shown_text(panel) and "<b>Car, confidence 0.87" in shown_text(panel)
    assert panel.results.subject.textFormat() == Qt.TextFormat.PlainText
    before = panel.results.drawing.grab().toImage()
    show_car(panel, shift=60)
    assert "Fail: IoU 0.25 < 0.5" in shown_text(panel)
    assert panel.results.drawing.grab().toImage() != before
    panel.show_live("Select two boxes.")
    assert shown_text(panel) == "Select two boxes."


def test_a_hidden_panel_catches_up_when_shown(panel):
    show_car(panel)
    panel.hide()
    show_car(panel, shift=60)
    panel.show()
    assert panel.comparison.iou == 0.25


def test_a_box_dragged_to_a_point_is_drawn(panel):
    panel.show_live(Pair((5, 5, 5, 5), (5, 5, 5, 5), (640, 480), 0.5))
    panel.grab()
    assert "no area" in shown_text(panel)


def test_live_mode_never_takes_the_focus(panel, qtbot):
    show_car(panel)
    canvas = panel.window().canvas
    qtbot.mouseClick(panel.results.drawing, Qt.MouseButton.LeftButton)
    qtbot.mouseClick(panel.modes, Qt.MouseButton.LeftButton, pos=panel.modes.tabRect(0).center())
    qtbot.keyClick(canvas, Qt.Key.Key_Tab)
    assert canvas.hasFocus()
    assert all(
        w.focusPolicy() == Qt.FocusPolicy.NoFocus for w in panel.findChildren(QWidget) if w.isVisible()
    )


def test_the_live_pair_can_be_taken_to_the_calculator_and_is_left_alone_there(panel, qtbot):
    show_car(panel, shift=60)
    qtbot.mouseClick(panel.copy_button, Qt.MouseButton.LeftButton)
    show_car(panel)
    assert panel.calculator.isVisible() and panel.comparison.iou == 0.25


def export(qtbot, panel, button, path):
    qtbot.mouseClick(button, Qt.MouseButton.LeftButton)
    (dialog,) = (dialog for dialog in panel.findChildren(QFileDialog) if dialog.isVisible())
    dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
    dialog.accept()


def test_exports(panel, qtbot, tmp_path):
    show_car(panel, shift=60)
    export(qtbot, panel, panel.csv_button, tmp_path / "pair")
    (row,) = csv.DictReader((tmp_path / "pair.csv").read_text().splitlines())
    assert (row["iou"], row["class"]) == ("0.25", "<b>Car")
    export(qtbot, panel, panel.pdf_button, tmp_path / "pair.pdf")
    assert (tmp_path / "pair.pdf").read_bytes().startswith(b"%PDF")
    export(qtbot, panel, panel.pdf_button, tmp_path / "pair.csv" / "pair.pdf")
    assert "Could not write pair.pdf" in shown_text(panel)


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs Poppler's pdftotext")
def test_a_long_pdf_is_paginated_and_takes_in_no_file(qapp, tmp_path):
    rows = "".join(f"<tr><td>row{number}</td></tr>" for number in range(150))
    private = write_image(tmp_path / "private.png")
    print_html(tmp_path / "long.pdf", f'<img src="{private}"><table>{rows}</table>', {}, "Long")
    pages = subprocess.check_output(["pdftotext", tmp_path / "long.pdf", "-"], text=True).split("\f")[:-1]
    assert len(pages) > 1
    assert [word for page in pages for word in page.split() if "row" in word] == [
        f"row{n}" for n in range(150)
    ]
    assert b"/Width 400" not in (tmp_path / "long.pdf").read_bytes()
