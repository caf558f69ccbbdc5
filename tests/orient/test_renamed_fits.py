import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.review.opening import Request, begin_review
from hbb2obb_gui.review.renames.samples import LABEL_SAMPLES


@pytest.mark.parametrize("has_samples", [True, False], ids=["by identity", "as in an earlier store"])
def test_fits_follow_their_renamed_folder_and_are_not_made_again(cars, orient, has_samples):
    orient()
    with open_review(cars, hbb_dir=cars / "labels_obb") as review:
        review.accept(review.next())
        left = len(review.findings())
    if not has_samples:
        with begin_review(Request(cars), print) as session:
            session.store.before_closing = lambda: LABEL_SAMPLES.set(session.store, [])
    turned = (cars / "labels_obb").rename(cars / "turned")
    with open_review(cars, hbb_dir=turned) as review:
        assert [finding.kind for finding in review.findings()] == ["fit"] * left != []
    assert "Fitted 0 boxes, and wrote 0 files in turned." in orient("--hbb_dir", turned)
    assert not (cars / "labels_obb").exists()
