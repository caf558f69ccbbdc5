"""Which of a download's files are its YOLO dataset."""

import pytest

from hbb2obb_gui.core.errors import InputError
from tests.exchange.helpers import boxes_of, import_dataset, names_in, voc_text
from tests.exchange.test_archives import CAT, JPEG, ROW, refusal, zipped


def dataset(folder, name, count=1):
    files = {f"{folder}/images/{n}.jpg": JPEG for n in range(count)} | {f"{folder}/classes.txt": name}
    return files | {f"{folder}/labels/{n}.txt": ROW for n in range(count)}


def test_a_sample_in_another_format_doesnt_take_the_datasets_place(tmp_path):
    files = dataset("data", "cat", 10) | {"demo/x.xml": voc_text("x.jpg", *CAT)}
    import_dataset(zipped(tmp_path, files), tmp_path / "out")
    assert len(boxes_of(tmp_path / "out")) == 10


def test_yolo_labels_that_give_way_to_another_format_are_named(cli, tmp_path):
    archive = zipped(tmp_path, dataset("data", "cat") | {"data/Annotations/0.xml": voc_text("0.jpg", *CAT)})
    assert "pets/data/labels are not imported" in cli("import", archive, "--out", tmp_path / "out")[2]


def test_datasets_with_different_classes_are_not_joined(tmp_path):
    said = refusal(zipped(tmp_path, dataset("a", "cat") | dataset("b", "dog")))
    assert "different classes" in said and "b/classes.txt" in said.replace("\\", "/")


def test_images_of_an_unlabelled_split_are_kept(tmp_path):
    import_dataset(zipped(tmp_path, dataset("train", "cat") | {"test/images/x.jpg": JPEG}), tmp_path / "out")
    assert (names_in(tmp_path / "out", "train"), len(list(tmp_path.rglob("x.jpg")))) == (["0.jpg"], 1)
    assert "cat" in (tmp_path / "out/data.yaml").read_text()


def test_another_kind_of_archive_is_called_so(tmp_path):
    (archive := tmp_path / "pets.tar.gz").write_bytes(b"\x1f\x8b\x08")
    with pytest.raises(InputError, match="another kind of archive"):
        import_dataset(archive, tmp_path / "out")
