import numpy as np
import pytest

from hbb2obb_gui.core.jobs import Job
from hbb2obb_gui.findings.kinds import FIT
from hbb2obb_gui.tasks.orient import segmenting
from tests.orient.stand_in import CARS, NOTHING, ROWS, overlap, prompts, row

pytestmark = pytest.mark.usefixtures("children")
LOOSE = [row(np.add(car.outline.bounds, (4, 3, 16, 12))) for car in CARS[:2]]


def proposal(me):
    return me.canvas.scene.proposal


def numbers(line):
    return list(map(float, line.split()[1:]))


def test_the_window_orients_in_the_background_and_offers_the_most_doubtful_fit(launch, cars, tmp_path):
    me = launch(cars, "--model", "none")
    (tmp_path / "hold").touch()
    me.menu("orient")
    me.push("Start", me.dialog())
    me.until(prompts)
    me.activate()
    me.press("D")
    assert me.title == "b.png" and "Making oriented boxes" in me.banners
    (tmp_path / "hold").unlink()
    me.until(lambda: "Fitted 5 boxes" in me.banners)
    me.push("Review the fits")
    me.until(lambda: me.kind is FIT and me.index.is_complete and me.index.queue_length == 5)
    assert me.canvas.scene.earlier_places.bounds.tolist() == [list(NOTHING)] and me.legend == {"fit": 2}
    assert me.page.findings.reason.text() == "Doubt 1.00 · Fitted to an upright box: no mask"
    assert "keep the fit" in me.hint and "With no detector" not in me.banners
    before = me.lines
    me.press("Return")
    assert (me.title, me.cursor.view.in_hand) == ("a.png", (2,))
    assert (cars / "labels_obb/b.txt").read_text() == "".join(before)
    me.press("G")
    items = me.window.workspace.gallery_page.gallery.grid.items
    assert np.round(items.rows["box"][:, 0]).tolist() == [120, 250, 80, 80]
    assert items.drawn(0)[1].bounds.tolist() == numbers(ROWS[2]) and items.reason(0).endswith("small")


def test_a_fit_is_mended_by_its_candidates_and_by_keys_and_stays_so(launch, cars, orient):
    orient()
    me = launch(cars, "--hbb_dir", "labels_obb", "--model", "none")
    before = me.lines
    me.press("T")
    assert proposal(me).title == "Candidate 1 of 2" and "take it" in me.hint
    me.press("T")
    assert np.allclose(proposal(me).boxes.bounds, numbers(ROWS[2])) and me.lines == before
    me.press("T")
    assert not proposal(me)
    me.press("T", "Esc")
    assert not proposal(me) and me.kind is FIT
    me.press("T", "Return")
    assert (
        overlap(numbers(me.lines[2]), CARS[2].turned(0.4)) > 0.9 and len(me.canvas.scene.earlier_places) == 1
    )
    me.press("Return", "R", "R", "Shift+Right")
    assert 0.85 < overlap(numbers(me.lines[1]), CARS[1].turned(np.radians(10))) < 1
    assert me.lines[0] == before[0] and me.legend["fit"] == 1
    mended = me.lines
    me.quit()
    assert "2 boxes stayed as corrected" in orient()
    assert (cars / "labels_obb/a.txt").read_text() == "".join(mended)


def test_one_key_snaps_the_selection_as_one_step(launch, cars):
    (cars / "labels_hbb/a.txt").write_text("".join([*LOOSE, row(NOTHING)]))
    me = launch(cars, "--model", "none")
    before, view = me.lines, me.canvas.view
    me.press("B")
    assert "click a box" in me.said
    me.controller.run(me.cursor.select, [0, 1, 2])
    me.press("B")
    me.until(lambda: proposal(me))
    assert me.lines == before and me.canvas.view == view and "No object was found for 1 box" in me.said
    me.press("Esc")
    assert not proposal(me) and len(me.cursor.view.selection) == 3
    me.press("B")
    me.until(lambda: proposal(me))
    me.press("Return")
    assert np.allclose([*map(numbers, me.lines[:2])], [*map(numbers, ROWS[:2])], atol=1.5)
    me.press("Ctrl+Z")
    assert me.lines == before


@pytest.mark.parametrize("label", [ROWS[0], "0 50 40 125 80 110 105 35 65\n"], ids=["upright", "oriented"])
def test_one_click_in_drawing_mode_proposes_the_objects_box(launch, cars, label):
    (cars / "labels_hbb/a.txt").write_text(label, newline="")
    me = launch(cars, "--model", "none")
    me.press("W")
    me.click(*NOTHING[:2])
    me.until(lambda: "No object was found" in me.said)
    me.press("Esc")  # Or the next click would be the opposite corner.
    me.click(*CARS[1][:2])
    me.until(lambda: proposal(me))
    assert proposal(me).boxes.oriented[0] == (label != ROWS[0])
    me.press("1")
    assert me.lines == [label] and "add this van" in me.hint
    me.press("Return")
    assert me.lines[1].startswith("1 ") and not me.canvas.drawing
    made = numbers(me.lines[1])
    assert np.allclose(made, numbers(ROWS[1]), atol=1.5) if label == ROWS[0] else overlap(made, CARS[1]) > 0.9


@pytest.mark.parametrize("key", ["D", "Esc", "Right", "Tab"])
def test_a_late_answer_lands_nowhere(launch, cars, tmp_path, key):
    me, hold = launch(cars, "--model", "none"), tmp_path / "hold"
    hold.touch()
    me.press("Tab", "B")
    me.until(prompts)
    me.press(key, *["Tab"] * (key == "D"))  # The next image has the same box in the same place.
    snapping, heard = me.page.snapping, []
    snapping.job.heard.connect(heard.append)
    hold.unlink()
    me.until(lambda: heard)
    me.qtbot.wait(30)
    assert not proposal(me) and not me.cursor.view.proposal


def test_enter_waits_for_the_proposal(launch, cars, orient, tmp_path):
    orient()
    me = launch(cars, "--hbb_dir", "labels_obb")
    (tmp_path / "hold").touch()
    me.press("B", "Return")
    (tmp_path / "hold").unlink()
    me.until(lambda: proposal(me))
    assert me.cursor.compared.undecided.all()


def test_without_the_model_nothing_is_downloaded_unasked(launch, cars, monkeypatch):
    monkeypatch.setattr(segmenting, "is_present", lambda *_: False)
    me = launch(cars, "--model", "none")
    me.press("Tab", "B")
    assert "needs a model" in me.banners and not me.page.snapping.job.is_running
    me.push("Download SAM 2.1 tiny (156 MB, Apache-2.0)")
    me.until(lambda: proposal(me))
    assert "needs a model" not in me.banners


def test_offline_the_download_says_so_and_editing_goes_on(launch, cars, monkeypatch, tmp_path):
    monkeypatch.setattr("hbb2obb_gui.ui.jobs.Job", Job)
    for name, value in {"HF_HUB_OFFLINE": "1", "HF_HOME": tmp_path}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(segmenting, "is_present", lambda *_: False)
    me = launch(cars, "--model", "none")
    me.press("Tab", "B")
    me.push("Download SAM")
    me.until(lambda: "Can't download" in me.banners)
    me.press("Right")
    assert numbers(me.lines[0])[0] == 81
