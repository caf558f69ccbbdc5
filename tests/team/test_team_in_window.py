from hbb2obb_gui.core.preferences import Preferences
from hbb2obb_gui.findings.kinds import DISPUTED, EXTRA
from tests.team.street import LABELS, A, B, act, labels, report


def choose(chooser, text):
    chooser.setCurrentText(text)
    assert chooser.currentText() == text
    chooser.activated.emit(chooser.currentIndex())


def listed(me):
    return [me.index.images[each] for each in me.cursor.order.numbers]


def test_the_window_splits_collects_and_settles_a_dispute_by_one_key(launch, street, tmp_path):
    me = launch(street, "--predictions", street / "found")
    me.menu("split")
    dialog = me.dialog()
    dialog.fields["among"].setText("ann, bo")
    dialog.fields["overlap"].setValue(100)
    me.push("Split", dialog)
    me.until(lambda: "Wrote 2 packages" in dialog.status.text())
    me.push("Close", dialog)
    act(tmp_path / "street-packages/ann", ("accept", "extra"))
    act(tmp_path / "street-packages/bo", ("set_class", "extra", 2), ("flag", "missed", "Look again"))
    me.menu("collect")
    dialog = me.dialog()
    dialog.fields["packages"].field.setText(str(tmp_path / "street-packages"))
    me.push("Check", dialog)
    me.until(lambda: "1 new dispute" in dialog.status.text())
    me.push("Collect", dialog)
    me.until(lambda: "To undo it" in me.banners and me.kind is DISPUTED and me.index.is_complete)
    me.activate()
    assert "1: ann: Car" in me.hint and "2: bo: Bus" in me.hint and len(me.canvas.scene.versions) == 2
    me.press("G")
    me.until(me.window.workspace.gallery_page.may_decide)
    me.press("2")
    assert "Press O" in me.said
    me.press("G", "M", "2")
    assert "".join(me.lines) == LABELS + "2 200 250 30 30\n"
    me.page.images.search.setText("look ag")
    assert listed(me) == [A]


def test_it_shows_and_filters_by_who_decided(launch, street):
    act(street, ("reject", "extra"), predictions=street / "found", annotator="ann")
    me = launch(street)
    me.menu("annotator")
    me.dialog().setTextValue("<i>bo</i>")
    me.dialog().accept()
    me.activate()
    me.press("Shift+Space")
    assert me.page.findings.reason.text().startswith("Rejected by ann, 20")
    me.press("D", "Return")
    choose(me.page.images.people, "By <i>bo</i>")
    assert listed(me) == [B] and Preferences().annotator == "<i>bo</i>"
    choose(me.page.images.people, "By ann")
    assert listed(me) == [A]
    choose(me.page.images.kinds, "Changed")
    assert listed(me) == []
    Preferences().set(annotator="")


def test_one_key_leaves_an_image_out_with_a_reason(launch, street):
    me = launch(street, "--predictions", street / "found")
    me.press("U")
    me.type("blurred")
    me.press("Return")
    assert "left out: blurred" in me.hint and me.kind is None and labels(street) == LABELS
    me.until(lambda: me.index.queue_length == 4 and "1 left out" in me.page.images.summary.text())
    me.press("Ctrl+Z")
    assert me.kind is EXTRA


def test_an_audit_leads_through_its_sample_to_the_result(launch, street):
    me = launch(street, "--predictions", street / "found")
    me.menu("audit")
    me.push("Start", me.dialog())
    me.activate()
    assert "M: audit" in me.hint
    me.press("Return", "M")
    assert me.title == "b.png"
    me.press("M")
    assert "1 of 9 objects" in me.dialog().result_text.text()
    me.push("Close", me.dialog())
    me.quit()
    assert report(street)["audit"]["audited"] == 2
