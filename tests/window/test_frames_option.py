from tests.frames.test_sequences import film, write
from tests.window.test_remedies import reopened


def test_the_dataset_options_say_that_images_are_no_frames(launch, tmp_path):
    me = launch(write(tmp_path / "clip", film(0, 6)), "--model", "none")
    me.until(lambda: me.controller.review.comparer.sequences.clips)
    me.menu("dataset_options")
    dialog = me.dialog()
    assert dialog.fields["frames"].currentText() == "Judge by the pictures"
    dialog.fields["frames"].setCurrentText("No")
    reopened(me, dialog.accept)
    me.until(lambda: me.index.is_complete)
    assert me.controller.review.dataset.frames == "no" and not me.controller.review.comparer.sequences.clips
