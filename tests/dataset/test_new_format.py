"""A new format is one module and a line in the registry. This one keeps all images' boxes in one table."""

import copy

import pytest

from hbb2obb_gui.dataset.formats import registry
from hbb2obb_gui.dataset.formats.annotation import annotation_of, frame_between
from hbb2obb_gui.dataset.formats.base import ImageEntry
from hbb2obb_gui.dataset.formats.named import NamedLabels
from hbb2obb_gui.dataset.formats.numbers import edges_of, number
from hbb2obb_gui.dataset.formats.shared import SharedFile, SharedFormat
from hbb2obb_gui.dataset.labels.objects import Field
from hbb2obb_gui.findings.kinds import EXTRA
from hbb2obb_gui.store.history import ORIGINALS
from hbb2obb_gui.tasks.rewrite.restore import apply_restore, plan_restore
from tests.exchange.helpers import boxes_of, rounded
from tests.review.reviewing import A, B, act, launch, make_dataset
from tests.support import snapshot, write_files

HEADER = "image|class|edges|note\n"
TABLE = f"{HEADER}a.png|Car|30 40 70 60|seen twice\na.png|Bus|130 40 170 60|\n"


class TableLabels(NamedLabels):
    """A line is a row without its image."""

    def _read(self, content):
        return tuple((content or b"").decode().splitlines())

    def to_bytes(self):
        return "\n".join(self.lines).encode()

    def _annotation(self, line):
        name, edges, note = line.split("|")
        return annotation_of(name, frame_between(map(number, edges.split())), {"note": note})

    def _details(self, line):
        return {("note",): Field(note)} if (note := line.split("|")[2]) else {}

    def _with_field(self, line, source, path):
        return with_cell(line, 2, source.split("|")[2] if source else "")

    def _named(self, line, name):
        return with_cell(line, 0, name)

    def _placed(self, line, old, new):
        return with_cell(line, 1, " ".join(map(str, edges_of(new, whole=True))))

    def _new(self, like, box):
        return self._placed("||", box, box)


def with_cell(line, column, text):
    cells = line.split("|")
    cells[column] = text
    return "|".join(cells)


class TableFile(SharedFile):
    def __init__(self, format, content, context):
        super().__init__(format, context)
        self.rows = {}
        for row in content.decode().splitlines()[1:]:
            image, _, line = row.partition("|")
            self.rows.setdefault(image, []).append(line)

    @property
    def images(self):
        return {image: ImageEntry(image) for image in self.rows}

    def part(self, image_id):
        return "\n".join(self.rows[image_id]).encode() or None

    def with_parts(self, parts, others=()):
        new, ids = copy.copy(self), [part.image_id or part.picture.path for part in parts]
        contents = [(part.content or b"").decode().splitlines() for part in parts]
        new.rows = self.rows | dict(zip(ids, contents, strict=True))
        return new, ids

    def to_bytes(self):
        rows = (f"{image}|{line}\n" for image, lines in self.rows.items() for line in lines)
        return (HEADER + "".join(rows)).encode()


class Table(SharedFormat):
    key, title, suffixes, folders, sign = "table", "Table", (".table",), (), rb"^image\|class\|"
    labels = TableLabels

    def open(self, content, context):
        return TableFile(self, content, context)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(registry, "FORMATS", [*registry.FORMATS, Table()])


@pytest.fixture
def root(tmp_path):
    root = make_dataset(tmp_path / "data", **{"boxes.table": TABLE})
    (root / "labels_hbb/a.txt").unlink()
    (root / "labels_hbb").rmdir()
    return root


def test_it_is_reviewed_saved_beside_another_programs_change_and_restored(root):
    with launch(root) as session:
        assert session.documents.get(A).boxes.rows().tolist() == [[0, 50, 50, 40, 20], [1, 150, 50, 40, 20]]
        act(session, A, "reclass", 0, 2)
        act(session, B, "accept", EXTRA)
        write_files(root, {"boxes.table": TABLE.replace("twice", "thrice")})
        before = snapshot(root)
        assert session.save() == 1
    changed = TABLE.replace("twice", "thrice").replace("Car", "Van") + "b.png|Car|185 235 215 265|\n"
    assert (root / "boxes.table").read_text() == changed
    with launch(root) as session:
        apply_restore(session, plan_restore(session, ORIGINALS))
    assert snapshot(root) == before


def test_its_classes_are_remapped(root, cli):
    assert cli("remap", root, "--class_map", "0=0,1=0", "--drop_unlisted")[0] == 0
    assert (root / "boxes.table").read_text() == TABLE.replace("Bus", "Car")


@pytest.mark.parametrize("job", [["import"], ["export", "--format", "yolo"]])
def test_import_and_export_give_its_boxes(root, cli, tmp_path, job):
    assert cli(job[0], root, *job[1:], "--out", tmp_path / "out")[0] == 0
    expected = [("Car", 30, 40, 70, 60), ("Bus", 130, 40, 170, 60)]
    assert rounded(boxes_of(tmp_path / "out")) == {"a.png": expected}


@pytest.mark.parametrize("named", ["theirs", "theirs/boxes.table"])
def test_it_serves_as_predictions(tmp_path, named):
    write_files(tmp_path, {"theirs/boxes.table": TABLE})
    with launch(make_dataset(tmp_path / "data", "0 50 50 40 20\n"), predictions=tmp_path / named) as session:
        found = session.comparer.detected(A).boxes
        assert found.rows().tolist() == [[0, 50, 50, 40, 20], [1, 150, 50, 40, 20]]
        assert session.comparer.detected(B).boxes is None
