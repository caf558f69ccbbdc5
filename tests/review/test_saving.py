import codecs
import os
import struct

import numpy as np
import pytest

from hbb2obb_gui.findings.kinds import EXTRA, MISSED
from hbb2obb_gui.review.recovery import recover
from tests.review.reviewing import (
    BEST_EXTRA,
    LABELS,
    SIZE,
    A,
    B,
    act,
    label_file,
    launch,
    make_dataset,
    saved_text,
)
from tests.support import make_link, snapshot

NORMALISED = "0 0.125000 0.166667 0.100000 0.066667\n"


@pytest.mark.parametrize(
    ("before", "added"),
    [
        (b"0 50 50 40 20\r\n", b"0 200 250 30 30\r\n"),
        (b"0 50 50 40 20", b"\n0 200 250 30 30"),
        (b"# cars\n\n0\t50.00\t50.00\t40.00\t20.00\nnonsense\n", b"0\t200.00\t250.00\t30.00\t30.00\n"),
        (NORMALISED.encode(), b"0 0.500000 0.833333 0.075000 0.100000\n"),
        (b"0 50 50 40 20 0.50\n", b"0 200 250 30 30 0.95\n"),
        (b"0 50 50 40 20 17\n", b"0 200 250 30 30\n"),
        (
            codecs.BOM_UTF16_LE + "0 50 50 40 20\r".encode("utf-16-le"),
            "0 200 250 30 30\r".encode("utf-16-le"),
        ),
    ],
)
def test_old_bytes_stay_and_a_new_line_follows_them_in_their_form(tmp_path, before, added):
    with launch(make_dataset(tmp_path, before), normalize=True, precision=1) as session:
        act(session, A, "accept", EXTRA)
        session.save()
        assert label_file(session).read_bytes() == before + added
        for _ in range(2):
            act(session, A, "delete", 0)
            session.save()
        for _ in range(3):
            session.undo()
            session.save()
        assert label_file(session).read_bytes() == before


def test_an_untouched_file_is_not_rewritten(root):
    with launch(root, write_scores=True) as session:
        before = label_file(session).stat()
        act(session, A, "reject", EXTRA)
        act(session, A, "accept", MISSED)
        act(session, A, "delete", 0)
        assert session.documents.dirty
        session.undo()
        assert (session.documents.dirty, session.save(), session.store.history.points()) == (False, 0, [])
        after = label_file(session).stat()
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_a_drawn_box_is_clipped_and_scores_one(tmp_path):
    with launch(make_dataset(tmp_path, "0 50 50 40 20 0.5000\n")) as session:
        act(session, A, "draw", (1, 390, 10, 40, 40))
        assert saved_text(session) == "0 50 50 40 20 0.5000\n1 385 15 30 30 1.0000\n"


def test_write_scores_gives_every_box_its_score_and_undo_still_works(tmp_path):
    with launch(make_dataset(tmp_path, "0 50 50 40 20\n0 250.50 50 40 20\n"), write_scores=True) as session:
        act(session, A, "accept", EXTRA)
        scored = "0 50 50 40 20 0.9000\n0 250.50 50 40 20 1.0000\n"
        assert saved_text(session).replace(".00 ", " ") == scored + "0 200 250 30 30 0.9500\n"
        session.undo()
        assert saved_text(session) == scored
        session.comparer.use(None)
        act(session, A, "draw", (1, 20, 20, 10, 10))
        assert [len(line.split()) for line in saved_text(session).splitlines()] == [6, 6, 6]


@pytest.mark.parametrize("content", [None, ""])
@pytest.mark.parametrize(
    ("labels", "options", "line"),
    [
        (LABELS, {}, BEST_EXTRA),
        (NORMALISED, {}, "0 0.500000 0.833333 0.075000 0.100000\n"),
        (LABELS, {"normalize": True, "precision": 5}, "0 0.50000 0.83333 0.07500 0.10000\n"),
        (LABELS, {"normalize": True, "precision": 1}, "0 0.5000 0.8333 0.0750 0.1000\n"),
    ],
)
def test_new_and_empty_files_follow_the_dataset_or_the_options(tmp_path, content, labels, options, line):
    root = make_dataset(tmp_path, labels, **({} if content is None else {"labels_hbb/b.txt": content}))
    with launch(root, **options) as session:
        act(session, B, "accept", EXTRA)
        assert saved_text(session, B) == line


def test_undo_into_an_emptied_file_keeps_the_units_of_its_boxes(tmp_path):
    root = make_dataset(tmp_path, "0 50 50 40 20\n")
    with launch(root, normalize=True) as session:
        act(session, A, "delete", 0)
        session.save()
        act(session, B, "accept", EXTRA)
    with launch(root, normalize=True) as session:
        recover(session)
        session.undo()
        session.undo()
        assert session.comparer.compare(A).document.boxes.rows().tolist() == [[0, 50, 50, 40, 20]]


@pytest.mark.parametrize("labels", [LABELS, NORMALISED])
def test_hbb2obb_reads_what_was_saved(tmp_path, labels):
    converter = pytest.importorskip("hbb2obb.converter")
    with launch(make_dataset(tmp_path, labels)) as session:
        act(session, A, "accept", EXTRA)
        session.save()
        read = converter.Annotations(label_file(session), np.zeros((*SIZE[::-1], 3), np.uint8)).hbb_xywh
        assert read[-1, :5] == pytest.approx([0, 200, 250, 30, 30], abs=0.01)
        assert read[:, :5] == pytest.approx(session.comparer.compare(A).document.boxes.rows(), abs=0.01)


def test_ultralytics_loads_a_reviewed_labels_folder(tmp_path):
    pytest.importorskip("ultralytics")
    from ultralytics.data.dataset import YOLODataset

    root = make_dataset(tmp_path, NORMALISED, "0 395 295 31 31 0.9\n", folder="labels")
    with launch(root) as session:
        act(session, A, "accept", EXTRA)
        act(session, B, "reject", EXTRA)
        session.save()
        boxes = session.comparer.compare(A).document.boxes.rows()
    loaded = YOLODataset(
        str(root / "images"), data={"names": {0: "Car"}, "channels": 3}, augment=False
    ).labels
    assert [len(image["cls"]) for image in loaded] == [2, 0]
    assert loaded[0]["bboxes"] * (SIZE * 2) == pytest.approx(boxes[:, 1:], abs=0.01)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
def test_saving_keeps_permissions_and_writes_through_a_symlink(root, tmp_path):
    link, target = root / "labels_hbb/a.txt", tmp_path / "elsewhere.txt"
    link.rename(target)
    make_link(link, target)
    target.chmod(0o640)
    os.utime(target, (1, 1))
    if os.geteuid() == 0:
        os.chown(target, 1234, 5678)
    before = target.stat()
    with launch(root) as session:
        act(session, A, "accept", EXTRA)
        session.save()
    after = target.stat()
    assert link.is_symlink() and target.read_text() == LABELS + BEST_EXTRA
    assert (after.st_mode, after.st_uid, after.st_gid) == (before.st_mode, before.st_uid, before.st_gid)
    assert after.st_mtime > 1


def test_saving_keeps_an_access_control_list(session):
    entries = [(0x01, 6, -1), (0x02, 6, 1234), (0x04, 4, -1), (0x10, 6, -1), (0x20, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(label_file(session), "system.posix_acl_access", acl)
    except (AttributeError, OSError):
        pytest.skip("no POSIX access control lists here")
    act(session, A, "accept", EXTRA)
    session.save()
    assert os.getxattr(label_file(session), "system.posix_acl_access") == acl


def test_a_review_of_real_labels_changes_only_the_decided_lines(shared_copy):
    root = shared_copy("txl-pbc")
    before = snapshot(root / "labels")
    with launch(root, predictions=shared_copy("txl-pbc-predictions")) as session:
        extras = [
            i for i in session.dataset.iter_images() if session.comparer.compare(i).comparison.counts[0, 2]
        ][:20]
        chosen = [
            i for i in extras if ((c := session.comparer.compare(i).comparison).kind[~c.weak] == EXTRA).any()
        ]
        for image in chosen:
            act(session, image, "accept", EXTRA)
        assert session.save() == len(chosen) > 5
    after = snapshot(root / "labels")
    grown = [len(after[name].splitlines()) - len(old.splitlines()) for name, old in before.items()]
    assert (sum(grown), max(grown)) == (len(chosen), 1)
    assert all(after[name].startswith(old) for name, old in before.items())
