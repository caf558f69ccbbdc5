"""Stores of release 1.0.0. The dumps stand for users' stores: never make them anew."""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import pytest

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.paths import STORE_FOLDER
from hbb2obb_gui.findings.kinds import EXTRA
from hbb2obb_gui.review.recovery import recover
from hbb2obb_gui.store.database import peek_version
from hbb2obb_gui.store.history import ORIGINALS
from hbb2obb_gui.store.locks import Locks
from tests.review.reviewing import (
    BEST_EXTRA,
    LABELS,
    A,
    B,
    act,
    launch,
    make_dataset,
    saved_text,
    start_child,
)
from tests.store.releases import python_of
from tests.store.test_merging import merge
from tests.support import snapshot

RELEASE = "1909239"


@pytest.fixture
def format_1(root):
    (root / STORE_FOLDER).mkdir()
    (root / "labels_hbb/a.txt").write_text(LABELS + BEST_EXTRA, newline="")
    for name in ("review", "detections"):
        with contextlib.closing(sqlite3.connect(root / STORE_FOLDER / f"{name}.sqlite")) as store:
            store.executescript((Path(__file__).parent / "format_1" / f"{name}.sql").read_text("utf-8"))
    return root


def test_a_store_of_format_1_opens_whole(format_1, notices):
    root = format_1
    with launch(root, notices, predictions=None) as session:
        settings, history, cache = session.settings, session.store.history, session.store.cache
        assert (Path(settings.predictions).name, settings.conf, settings.merge_iou) == ("found", 0.3, 0.45)
        assert (settings.class_map, settings.detector.imgsz) == ({0: 0, 1: 1}, 320)
        assert recover(session) == [A, B]
        review = session.comparer.compare(A)
        assert [d and d.verdict for d in review.decisions] == [None, "flag", None, "reject"]
        assert (review.decisions[1].note, review.subjects.rows()[0].tolist()) == (
            "héllo",
            [1, 310, 240, 30, 30],
        )
        assert session.comparer.compare(B).document.checked
        assert [point.description for point in history.points()] == ["review"]
        assert history.content(history.keys_at(ORIGINALS)["labels_hbb/a.txt"]) == LABELS.encode()
        model = "f" * 32
        assert (cache.names(model), cache.detections(model, "0" * 32).rows(scores=True).tolist()) == (
            {0: "Car"},
            [[0, 1.5, 2, 3, 4, 0.25]],
        )
        assert saved_text(session) == LABELS.replace("0 150 50", "1 150 50") + BEST_EXTRA
        assert saved_text(session, B) == ""
        while session.undo():
            pass
        assert saved_text(session) == LABELS
        assert len(notices) == 1 and "Before its upgrade, it was copied to" in notices[0]


def test_a_check_mark_of_format_1_covers_every_finding_until_a_box_changes(format_1):
    with launch(format_1) as session:
        recover(session)
        assert len(session.comparer.compare(B).decisions) and not session.comparer.compare(B).undecided.any()
        session.save()
    (format_1 / "labels_hbb/b.txt").write_text("0 20 20 10 10\n")
    with launch(format_1) as session:
        assert (
            not session.comparer.compare(B).document.checked and session.comparer.compare(B).undecided.all()
        )


def test_a_kill_during_the_upgrade_leaves_format_1(format_1, notices):
    code = """
        from hbb2obb_gui.store.upgrades import format_2
        format_2._with_names = lambda stored: os._exit(9)
        launch(root)
    """
    with start_child(code, format_1) as child:
        assert child.wait() == 9
    assert peek_version(format_1 / STORE_FOLDER / "review.sqlite") == 1
    test_a_store_of_format_1_opens_whole(format_1, notices)


def test_a_damaged_store_of_format_1_is_salvaged(format_1, notices):
    with contextlib.closing(sqlite3.connect(format_1 / STORE_FOLDER / "review.sqlite")) as store:
        store.execute("DROP TABLE restore_points")
    with launch(format_1, notices) as session:
        assert "set aside" in notices[-1]
        assert recover(session) == [A, B]
        assert "héllo" in [decision.note for decision in session.comparer.compare(A).document.decisions]


def test_a_restore_point_of_a_merged_format_1_store_does_not_reach_back_into_ours(
    format_1, tmp_path, monkeypatch
):
    ours = make_dataset(tmp_path / "ours")
    with monkeypatch.context() as long_ago:
        long_ago.setattr("time.time", lambda: 1e9)
        with launch(ours) as session:
            act(session, B, "accept", EXTRA)
            session.save()
    merge(format_1, ours)
    with launch(ours) as session:
        history = session.store.history
        assert [set(history.keys_at(point)) for point in history.points()] == [
            {"labels_hbb/a.txt", "labels_hbb/b.txt"},
            {"labels_hbb/a.txt"},
        ]


def test_no_upgrade_under_an_earlier_version_that_is_still_open(format_1):
    earlier = Locks(format_1 / STORE_FOLDER, "earlier")
    earlier.announce()
    with pytest.raises(ReviewError, match="earlier version"):
        launch(format_1)
    earlier.close()
    assert peek_version(format_1 / STORE_FOLDER / "review.sqlite") == 1


WORK_OF_THE_RELEASE = """
from tests.review.reviewing import *
from pathlib import Path
from hbb2obb_gui.cli.main import main
root = Path(sys.argv[1])
with launch(root) as session:
    act(session, A, "accept", Kind.EXTRA)
    act(session, A, "flag", Kind.MISSED, "né")
    session.save()
main(["remap", str(root), "--class_map", "0=1,1=0,2=2"])
with launch(root) as session:
    act(session, A, "accept", Kind.CONFLICT)
    session.save()
    act(session, B, "reject", Kind.EXTRA)
session = launch(root)
act(session, B, "accept", Kind.EXTRA)
act(session, A, "delete", 0)
session.undo()
act(session, A, "accept", Kind.MISPLACED)
os._exit(0)
"""


@pytest.mark.parametrize("point", [0, 2, 3])
def test_a_killed_launch_of_the_release_goes_on_as_it_would_have_there(root, tmp_path, cli, point):
    released = python_of(RELEASE, tmp_path)

    def outcome(run, data):
        changes = json.loads(run("report", data, "--format", "json"))["changes"]
        changes = [each | {"annotator": None} for each in changes]  # The release kept none.
        points = run("restore", data, "--list")
        run("restore", data, "--to", point, "--yes")
        progress = json.loads(run("report", data, "--format", "json"))["progress"]
        released_keys = {key: count for key, count in progress.items() if not key.startswith("errors_left")}
        return changes, points, snapshot(data), released_keys

    released("-c", WORK_OF_THE_RELEASE, root)
    assert peek_version(root / STORE_FOLDER / "review.sqlite") == 1
    assert (root / STORE_FOLDER / "review.sqlite-wal").stat().st_size
    copy = shutil.copytree(root, tmp_path / "copy", ignore=shutil.ignore_patterns(STORE_FOLDER))
    ours = outcome(lambda *line: cli(*line)[1], root)
    shutil.copytree(root / STORE_FOLDER / "backup-1", copy / STORE_FOLDER)
    # The release runs on the backup, which so has to hold all that its store did.
    assert ours == outcome(lambda *line: released("-m", "hbb2obb_gui", *line), copy)
    assert [change["saved"] for change in ours[0]].count(False) == 4
