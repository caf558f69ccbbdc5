"""Every source gives its boxes alike."""

import pytest

from hbb2obb_gui.findings.kinds import EXTRA
from hbb2obb_gui.review.sources import EarlierLabels, remember_learned
from hbb2obb_gui.store.history import ORIGINALS
from tests.review.reviewing import LABELS, A, B, act, launch, make_dataset


@pytest.mark.parametrize("origin", ["predictions", "labels", "learnt", "restore point"])
def test_the_labels_of_before_a_fix_make_it_a_missed_box_whatever_their_source(tmp_path, origin):
    scored = "".join(f"{line} 1\n" for line in LABELS.splitlines())
    root = make_dataset(tmp_path, **{"predictions/a.txt": scored, "labels/a.txt": LABELS})
    with launch(root) as review:
        before = review.documents.get(A).boxes
        act(review, A, "accept", EXTRA)
        review.save()
        if origin == "learnt":
            found = EarlierLabels(review, review.store.history.keys_at(ORIGINALS)).boxes(A).boxes
            remember_learned(review.store, review.dataset, "1", review.dataset.names.by_id, [(A, found)])
    options = {"predictions": root / origin} if origin in ("predictions", "labels") else {"detector": {}}
    with launch(root, **options) as review:
        if origin == "restore point":
            review.comparer.use(EarlierLabels(review, review.store.history.keys_at(ORIGINALS)))
            assert not len(review.comparer.source.boxes(B).boxes)
        assert review.comparer.source.boxes(A).boxes.rows().tolist() == before.rows().tolist()
        compared = review.comparer.compare(A)
        assert [compared.kind_of(each).key for each in range(len(compared.comparison))] == [
            "duplicate",
            "missed",
        ]


def test_without_a_source_nothing_is_said_of_the_annotator_who_was_one(tmp_path):
    root = make_dataset(tmp_path, **{"bo/a.txt": LABELS})
    with launch(root, predictions=root / "bo") as review:
        assert review.comparer.compare(A).comparison.annotator == "bo"
        review.comparer.use(None)
        assert review.comparer.compare(A).comparison.annotator == ""
