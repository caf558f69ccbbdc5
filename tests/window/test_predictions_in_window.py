"""Choosing predictions in the model dialog."""

from tests.support import write_files


def test_unusable_predictions_are_a_banner_until_their_columns_are_stated(launch, tmp_path):
    data = write_files(tmp_path / "set", {"images/a.png": None, "labels/a.txt": "0 100 100 60 40\n"})
    found = write_files(
        tmp_path / "found", {"a.txt": "a.png 80 70 120 130 0.9 0\na.png 200 200 240 260 0.9 0\n"}
    )
    me = launch(data, "--predictions", found)
    me.until(lambda: "None of the predictions" in me.banners)
    assert "a.txt" in me.banners

    me.push("Model and settings")
    dialog = me.dialog()
    dialog.fields["prediction_columns"].setText("_,y1,x1,y2,x2,conf,class")
    me.push("Detect", dialog)
    me.until(lambda: me.legend.get("extra") == 1)
    assert me.legend["matched"] == 1 and "None of the predictions" not in me.banners
