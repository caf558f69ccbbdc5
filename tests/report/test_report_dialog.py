import json
import threading

import pytest
from PySide6.QtCore import Qt
from shiboken6 import isValid

from hbb2obb_gui.core.jobs import wait_for_threads
from hbb2obb_gui.findings.kinds import EXTRA
from hbb2obb_gui.ui.dialogs import report as report_dialog
from hbb2obb_gui.ui.widgets import open_dialog
from tests.report.street import decide, open_street
from tests.support import WINDOWS, snapshot


@pytest.fixture
def session(street):
    with open_street(street) as session:
        yield session
        assert wait_for_threads(10)


@pytest.fixture
def dialog(qtbot, session):
    dialog = open_dialog(report_dialog.ReportDialog(None, session))
    yield dialog
    dialog.close()
    qtbot.waitUntil(lambda: not isValid(dialog))


def write(qtbot, dialog):
    qtbot.keyClick(dialog, Qt.Key.Key_Return)
    qtbot.waitUntil(lambda: "Wrote" in dialog.status.text() or dialog.error.isVisible(), timeout=30_000)


def test_it_reports_the_windows_unsaved_state_and_saves_nothing(qtbot, dialog, session, street):
    decide(session, "images/a.png", EXTRA, "accept")
    labels = snapshot(street / "labels_hbb")
    dialog.fields["format"].setCurrentIndex(dialog.fields["format"].findData("json"))
    write(qtbot, dialog)
    report = json.loads((street / "report.json").read_text())
    assert report["totals"]["boxes"] == 7 and report["warnings"] == []
    assert [each["saved"] for each in report["changes"]] == [False]
    assert snapshot(street / "labels_hbb") == labels


def test_a_pdf_with_no_detector_says_so(qtbot, dialog, session, tmp_path):
    session.comparer.use(None)
    dialog.fields["out"].field.setText(str(tmp_path / "r.pdf"))
    write(qtbot, dialog)
    assert (tmp_path / "r.pdf").read_bytes().startswith(b"%PDF")
    assert "No detector is ready" in dialog.details.toPlainText()


def test_it_asks_before_replacing_and_refuses_a_label_file(qtbot, dialog, street, monkeypatch):
    answers, before = ["Cancel", "Replace it"], snapshot(street)
    monkeypatch.setattr(report_dialog, "ask", lambda *_: answers.pop(0))
    dialog.fields["out"].field.setText("labels_hbb/a.txt")
    qtbot.keyClick(dialog, Qt.Key.Key_Return)
    assert dialog.fields["out"].field.isEnabled()
    write(qtbot, dialog)
    assert not answers and "somewhere else" in dialog.error.text()
    assert snapshot(street) == before


@pytest.mark.skipif(WINDOWS, reason="there any name after a tilde is taken for a user's")
def test_a_tilde_that_names_no_user_is_part_of_the_name(qtbot, dialog, street):
    dialog.fields["out"].field.setText("~draft.json")
    write(qtbot, dialog)
    assert json.loads((street / "~draft.json").read_text())["totals"]["boxes"] == 6


def test_cancelling_writes_nothing(qtbot, dialog, session, street, monkeypatch):
    go_on, read = threading.Event(), session.documents.read
    monkeypatch.setattr(session.documents, "read", lambda *args: go_on.wait(10) and read(*args))
    qtbot.keyClick(dialog, Qt.Key.Key_Return)
    qtbot.keyClick(dialog, Qt.Key.Key_Escape)
    go_on.set()
    assert wait_for_threads(10)
    qtbot.waitUntil(lambda: dialog.status.text() == "Cancelled. Nothing was written.")
    assert dialog.isVisible()
    assert not (street / "report.html").exists()
