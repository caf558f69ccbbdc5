import pytest
from hypothesis import given
from hypothesis import strategies as st

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.names.choice import read_names
from hbb2obb_gui.review.recovery import recover
from hbb2obb_gui.tasks.rewrite.remap.spec import parse_remap
from tests.rewrite.rig import NEW, A, B, answer_extra, dataset_in, draw, opened, remembered
from tests.support import make_link, snapshot, write_files

NAMES = {0: "car", 1: "Bus", 2: "a,b=c", 3: "007", 4: "1", 5: "twin", 6: "twin", 7: "traffic light"}
SWAP = ("--class_map", "0=1,1=0,2=2")


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("2=0,5=1", {2: 0, 5: 1}),
        (" car = bus , BUS=car, ", {0: 1, 1: 0}),
        ('"a,b=c"=007,traffic light=9', {2: 3, 7: 9}),
        ("1='1'", {1: 4}),
    ],
)
def test_ids_and_names(spec, expected):
    assert parse_remap(spec, NAMES) == expected


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("", "OLD=NEW"),
        ("0=1,2", "at “2”"),
        ("0=", "OLD=NEW"),
        ("0=1=2", "OLD=NEW"),
        ("0=-1", "from 0 up"),
        ("cat=0", "Did you mean “car”"),
        ("twin=0", "Classes 5 and 6"),
        ("0=1,car=2", "both 1 and 2"),
    ],
)
def test_a_bad_map_says_why(spec, words):
    with pytest.raises(InputError, match=words):
        parse_remap(spec, NAMES)


@given(st.dictionaries(st.sampled_from([0, 1, 2, 3, 4, 7]), st.integers(0, 999), min_size=1))
def test_any_quoted_name_reads_as_its_id(mapping):
    assert parse_remap(",".join(f'"{NAMES[old]}"={new}' for old, new in mapping.items()), NAMES) == mapping


def test_the_table_lines_up_wide_names_and_spells_out_control_characters(cli, tmp_path):
    files = {"images/a.jpg": None, "labels/a.txt": "0 .5 .5 .1 .1\n", "classes.txt": "汽车\nb\x1b[1m\n"}
    out = cli("remap", write_files(tmp_path / "data", files), "--class_map", "0=1,1=0", "--dry_run")[1]
    assert out.splitlines()[:3] == [
        "Class       Boxes  Becomes",
        "0 汽车          1  1 汽车",
        "1 b\\x1b[1m      0  0 b\\x1b[1m",
    ]


def test_only_the_class_field_changes_in_every_label_file(cli, tmp_path):
    def files(x, y):
        return {
            "labels/train/a.txt": f"# 0 note\r\n{x}.0\t.5  .5 .1 .1 0.9\r\n\r\n {y} .1 .1 .2 .1 .2 .2 .1 .2",
            "labels/train/orphan.txt": f"{y},.5,.5,.1,.1\n{x} .1 .1 .2 .1 .2 .2\n,1,1,.1,.1,.9\n0 .5\n",
            "labels/val/b.txt": f"{x} .5 .5 .1 .1\n".encode("utf-16"),
        }

    rest = {"images/train/a.jpg": None, "images/val/b.jpg": None}
    root = write_files(tmp_path / "data", rest | files(0, 1))
    make_link(root / "labels/val/link.txt", "b.txt")
    status, out, err = cli("remap", root / "images/train", "--class_map", "0=10,1=0")
    expected = write_files(tmp_path / "expected", rest | files(10, 0))
    make_link(expected / "labels/val/link.txt", "b.txt")
    assert (status, snapshot(root)) == (0, snapshot(expected))
    assert "5 boxes renumbered in 3 label files" in out
    assert "orphan.txt, line 3, labels/train/orphan.txt, line 4" in err


def test_joined_classes_take_the_lowest_name_and_restore_undoes_it(cli, tmp_path):
    copies = {"labels_hbb/classes.txt": "car\nbus\ntruck\n", "names.txt": "auto\nbus\ntruck\n"}
    root = dataset_in(tmp_path, copies)
    with opened(root) as session:
        answer_extra(session, A, "reject")
        answer_extra(session, NEW, "accept")
        session.save()
    before = snapshot(root), remembered(root)
    status, _, err = cli("remap", root, "--class_map", "truck=0,bus=0,car=1")
    assert status == 0 and "names.txt differs from classes.yaml" in err
    assert (root / "classes.yaml").read_text() == "# Vehicles\n0: bus\n1: car  # vans too\n"
    assert (root / "labels_hbb/classes.txt").read_text() == "bus\ncar\n"
    with opened(root) as session:
        assert {d.class_id for image in (A, NEW) for d in session.documents.get(image).decisions} == {0}
        assert session.comparer.compare(A).undecided.tolist() == [
            False,
            True,
        ]  # The missed box was never decided.
        assert not any(change.edits for change in list(session.store.journal.entries())[-1].operation.changes)
    assert cli("restore", root, "--to", 2, "--yes")[0] == 0
    assert (snapshot(root), remembered(root)) == before


def test_an_unlisted_class_is_an_error_unless_it_is_dropped(cli, tmp_path):
    root = dataset_in(tmp_path)
    with opened(root) as session:
        answer_extra(session, A, "reject")
    before = snapshot(root)
    status, _, err = cli("remap", root, "--class_map", "1=0,0=1")
    assert (status, snapshot(root)) == (2, before)
    assert "2 truck: 2 boxes, the first in labels_hbb/a.txt, line 3" in err and "--drop_unlisted" in err
    assert "2 deleted" in cli("remap", root, "--class_map", "1=0,0=1", "--drop_unlisted")[1]
    assert (root / "labels_hbb/a.txt").read_bytes() == b"\xef\xbb\xbf1 50 50 20 20\r\n0 150 50 40 20"
    assert ((root / "labels_hbb/b.txt").read_bytes(), remembered(root)[0]) == (b"", {})


def test_a_name_without_boxes_stays_unless_its_id_is_taken(cli, tmp_path):
    root = dataset_in(tmp_path, {"classes.yaml": "[car, bus, truck, tram]"})
    assert "another class takes its id" in cli("remap", root, "--class_map", "0=3,1=1,2=2")[2]
    assert cli("remap", root, *SWAP)[0] == 0
    assert (root / "classes.yaml").read_text() == "[bus, car, truck, tram]"


def test_what_changes_nothing(cli, tmp_path):
    root = dataset_in(tmp_path)
    before = snapshot(root)
    assert "2 boxes renumbered in 1 label file" in cli("remap", root, *SWAP, "--dry_run")[1]
    assert not (root / ".hbb2obb-review").exists()
    assert "nothing to change" in cli("remap", root, "--class_map", "0=0,1=1,2=2")[1]
    assert "Keep at least one" in cli("remap", root, "--class_map", "9=0", "--drop_unlisted")[2]
    with opened(root) as window:
        window.store.locks.announce()
        status, _, err = cli("remap", root, *SWAP)
        assert status == 1 and "another window" in err
    (root / "labels_hbb/b.txt").write_bytes(damaged := b"\0\0\0\0\0\0\x01")
    status, _, err = cli("remap", root, *SWAP)
    assert status == 2 and "labels_hbb/b.txt is not text" in err
    assert snapshot(root) == before | {"labels_hbb/b.txt": damaged}
    assert "no restore points" in cli("restore", root, "--list")[1]


def test_a_crashed_windows_edits_are_renumbered_too(cli, tmp_path):
    root = dataset_in(tmp_path)
    with opened(root) as session:
        draw(session, B, class_id=0)
    cli("remap", root, *SWAP)
    with opened(root) as session:
        assert (recover(session), session.documents.get(B).boxes.classes.tolist()) == ([], [2, 1])


@pytest.mark.parametrize(
    ("their_names", "class_map", "spec", "expected", "needs_map"),
    [
        (None, None, "0=1,1=0,2=2", [1, 0, 2], True),
        ("car\nbus\ntruck", None, "0=1,1=0,2=2", [1, 0, 2], False),
        ("car\nbus\ntruck", None, "0=0,1=1,2=1", [0, 1, 1], True),
        ("car\nbus\ntruck", None, "1=0", [0], False),
        ("car\nx\ny", None, "1=0,2=1", [], True),
        ("x\ny\nz", None, "0=2,1=1,2=0", [2, 1, 0], True),
        (None, {0: 2, 1: 0}, "0=1,1=1,2=0", [0, 1], True),
        (None, {0: 2}, "0=0,1=1", [], True),
    ],
)
def test_predictions_never_propose_stale_ids(
    cli, tmp_path, their_names, class_map, spec, expected, needs_map
):
    root = dataset_in(tmp_path, their_names and {"out/predictions/classes.txt": their_names})
    opened(root, class_map=class_map).close()
    assert cli("remap", root, "--class_map", spec, "--drop_unlisted")[0] == 0
    with opened(root) as session:
        assert session.comparer.detected(A).boxes.classes.tolist() == expected
        assert bool(session.settings.class_map) == needs_map


def test_a_second_annotator_who_reads_our_names_file_keeps_their_ids(cli, tmp_path):
    root = dataset_in(tmp_path, {"labels/a.txt": "0 50 50 20 20\n"})
    opened(root, predictions=root / "labels").close()
    cli("remap", root, *SWAP)
    with opened(root, predictions=root / "labels") as session:
        assert session.comparer.detected(A).boxes.classes.tolist() == [1]


def test_predictions_that_are_away_get_their_map_all_the_same(cli, tmp_path):
    root = dataset_in(tmp_path)
    opened(root).close()
    (root / "out").rename(tmp_path / "away")
    cli("remap", root, *SWAP)
    assert remembered(root)[1] == {0: 1, 1: 0, 2: 2}


def test_songdo(cli, shared_copy):
    root = shared_copy("songdo")
    before = snapshot(root)
    status, out, err = cli("remap", root, "--class_map", "Car=0,Bus=1,Truck=1,Motorcycle=2")
    assert status == 0 and "10 boxes renumbered" in out and "labels_obb_gt" in err
    assert read_names(root / "classes.yaml") == {0: "Car", 1: "Bus", 2: "Motorcycle", 3: "Truck"}
    assert "3 label files in labels_obb_gt" in out and "The names keep 3 Truck" in err
    assert (cli("restore", root, "--to", 1, "--yes")[0], snapshot(root)) == (0, before)
