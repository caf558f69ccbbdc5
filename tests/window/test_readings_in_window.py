from tests.exchange.helpers import coco_text
from tests.support import write_files
from tests.window.test_remedies import reopened


def test_the_columns_are_asked_for_and_given_in_the_dialog(launch, tmp_path):
    text = coco_text(["a.jpg"], [{"bbox": [0.5, 0.5, 0.8, 0.6]}])
    root = write_files(tmp_path / "doubtful", {"images/a.jpg": None, "labels.json": text})
    me = launch()
    me.window.opener.open_folder(root)
    me.until(lambda: "Opening" not in me.banners)
    assert "as two corners, and as centre and size" in me.banners
    me.push("Dataset options")
    dialog = me.dialog()
    dialog.fields["columns"].setText("xc,yc,w,h")
    reopened(me, dialog.accept)
    assert me.controller.review.documents.get("images/a.jpg").boxes.corners.round().tolist() == [
        [40, 60, 360, 240]
    ]
