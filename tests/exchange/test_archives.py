import io
import shutil
import stat
import struct
import zipfile

import pytest
from PIL import Image

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.tasks.exchange import archives
from tests.exchange.helpers import boxes_of, coco_text, import_dataset, names_in, rounded, voc_text
from tests.support import write_files

_stream = io.BytesIO()
Image.new("RGB", (400, 300)).save(_stream, "JPEG")
JPEG, CAT, ROW = _stream.getvalue(), [("cat", 10, 20, 40, 60)], "0 0.0625 0.1333333 0.075 0.1333333\n"
VOC = {"JPEGImages/a.jpg": JPEG, "Annotations/a.xml": voc_text("a.jpg", *CAT)}
DOWNLOADS = {
    "Roboflow's COCO": {"valid/a.jpg": JPEG, "valid/_annotations.coco.json": coco_text(["a.jpg"], [{}])},
    "Roboflow's YOLO": {
        "data.yaml": "train: ../train/images\nval: ../valid/images\nnames: [cat]\n",
        "README.roboflow.txt": "Exported on a Monday\n",
        "valid/images/a.jpg": JPEG,
        "valid/labels/a.txt": ROW,
    },
    "CVAT's YOLO": {
        "obj.names": "cat\n",
        "obj.data": "classes = 1\nvalid = data/valid.txt\nnames = data/obj.names\n",
        "valid.txt": "data/obj_valid_data/a.jpg\n",
        "obj_valid_data/a.jpg": JPEG,
        "obj_valid_data/a.txt": ROW,
    },
    "a repository": {
        "pets-main/docs/screenshot.jpg": JPEG,
        "pets-main/data/classes.txt": "cat\n",
        "pets-main/data/images/val/a.jpg": JPEG,
        "pets-main/data/labels/val/a.txt": ROW,
    },
    "from a Mac": {f"pets/{name}": each for name, each in (VOC | {"ImageSets/Main/val.txt": "a\n"}).items()}
    | {"__MACOSX/pets/Annotations/._a.xml": b"\0\5\26\7", ".DS_Store": b"\0"},
    "from PowerShell": {f"val/{name}".replace("/", "\\"): each for name, each in VOC.items()}
    | {"val\\": b""},
}


def zipped(folder, members, name="pets.zip", method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(folder / name, "w", method) as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    return folder / name


def patched(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))
    return path


def with_field(path, offset, layout, value):
    """A field of the first entry in the archive's list."""
    content = bytearray(path.read_bytes())
    struct.pack_into(layout, content, content.index(b"PK\1\2") + offset, value)
    path.write_bytes(content)
    return path


def refusal(archive):
    before = set(archive.parent.iterdir())
    with pytest.raises(InputError) as caught:
        import_dataset(archive, archive.parent / "out")
    assert set(archive.parent.iterdir()) == before
    assert "partial" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("download", DOWNLOADS)
def test_a_download_gives_its_boxes_classes_and_splits_and_leaves_nothing(tmp_path, download):
    outcome = import_dataset(zipped(tmp_path, DOWNLOADS[download]), tmp_path / "out")
    assert rounded(boxes_of(tmp_path / "out")) == {"a.jpg": CAT}
    assert names_in(tmp_path / "out", "val") == ["a.jpg"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "pets.zip"]
    assert "partial" not in str(outcome)


def test_a_yolo_folder_is_imported_and_its_unlabelled_images_are_set_aside(tmp_path):
    files = {"classes.txt": "cat\n", "images/a.jpg": None, "images/b.jpg": None, "labels/a.txt": ROW}
    (out := tmp_path / "out").mkdir()
    import_dataset(write_files(tmp_path / "data", files), out)
    assert (names_in(out, "train"), names_in(out, "unlabelled")) == (["a.jpg"], ["b.jpg"])


@pytest.mark.parametrize(
    "labels", [{"classes.txt": "cat\n", "labels/a.txt": ROW}, {"x.json": coco_text(["a.jpg"], [{}])}]
)
def test_the_images_may_be_another_archive(tmp_path, labels):
    images = zipped(tmp_path, {"photos/a.jpg": JPEG}, "images.zip")
    import_dataset(zipped(tmp_path, labels), tmp_path / "out", images=images)
    assert rounded(boxes_of(tmp_path / "out")) == {"a.jpg": CAT}


@pytest.mark.parametrize(
    ("name", "codec"), [("Kätzchen", "utf-8"), ("图片", "gbk"), ("Kätzchen", "cp437"), ("кот", "cp866")]
)
def test_names_in_any_code_page(tmp_path, name, codec):
    stand_in = "X" * len(name.encode(codec))
    archive = zipped(tmp_path, {f"{stand_in}.jpg": JPEG, "all.json": coco_text([f"{name}.jpg"], [{}])})
    import_dataset(patched(archive, stand_in.encode(), name.encode(codec)), tmp_path / "out")
    assert names_in(tmp_path / "out", "train") == [f"{name}.jpg"]


@pytest.mark.parametrize(
    ("name", "codec", "stated"), [("Kätzchen", "cp437", None), ("кот", "cp866", "cp866")]
)
def test_names_that_no_file_mentions(tmp_path, name, codec, stated):
    stand_in = "X" * len(name)
    archive = patched(
        zipped(tmp_path, {f"{stand_in}.jpg": JPEG, f"{stand_in}.txt": ROW}),
        stand_in.encode(),
        name.encode(codec),
    )
    said = str(import_dataset(archive, tmp_path / "out", encoding=stated).warnings)
    assert names_in(tmp_path / "out", "train") == [f"{name}.jpg"]
    assert ("are read as cp437" in said) == (not stated)


def test_nothing_is_written_outside_and_no_link_is_made(tmp_path):
    link = zipfile.ZipInfo("JPEGImages/b.jpg")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    strays = {"../" * n + "up.txt": "x" for n in range(1, 8)} | {
        "..\\..\\up.txt": "x",
        str(tmp_path / "up.txt"): "x",
    }
    (folder := tmp_path / "a/b/c").mkdir(parents=True)
    said = str(import_dataset(zipped(folder, VOC | strays | {link: "a.jpg"}), folder / "out").warnings)
    assert not list(tmp_path.rglob("up.txt"))
    assert "lead out of the archive or too deep, left out: 8" in said
    assert "Links, left out: 1 (pets.zip/JPEGImages/b.jpg)" in said


def test_messages_name_the_members(tmp_path):
    archive = zipped(tmp_path, VOC | {"JPEGImages/a.jpg": b"junk", "more.zip": b""})
    assert f"{archive / 'JPEGImages/a.jpg'}" in refusal(archive)
    assert "pets.zip/more.zip" in refusal(archive)
    assert "labels, but no images" in refusal(zipped(tmp_path, {"labels/a.txt": ROW}))


def test_a_faulty_archive_gets_its_true_cause(tmp_path):
    whole = (archive := zipped(tmp_path, VOC)).read_bytes()
    for content, cause in [
        (whole[:-40], "cut short"),
        (b"", "is empty"),
        (b"<html>", "web page"),
        (b"Rar!", "another kind"),
    ]:
        archive.write_bytes(content)
        assert cause in refusal(archive)
    assert "password" in refusal(with_field(zipped(tmp_path, VOC), 8, "<H", 1))
    assert "bzip2" in refusal(zipped(tmp_path, VOC, method=zipfile.ZIP_BZIP2))
    assert "a.xml is damaged" in refusal(
        patched(zipped(tmp_path, VOC, method=zipfile.ZIP_STORED), b">cat<", b">dog<")
    )
    assert "a.jpg is damaged" in refusal(with_field(zipped(tmp_path, VOC), 24, "<I", 10))
    assert "another file or folder" in refusal(zipped(tmp_path, VOC | {"Annotations": "x"}))


def test_the_limits_are_checked_before_anything_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "_unpack", None)
    assert "100 times its own size" in refusal(with_field(zipped(tmp_path, VOC), 24, "<I", 1 << 30))
    archive = zipped(tmp_path, VOC)
    monkeypatch.setattr(
        shutil, "disk_usage", lambda path, real=shutil.disk_usage: real(path)._replace(free=9)
    )
    assert "Make room" in refusal(archive)
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 9)
    assert "GB" in refusal(archive)
    monkeypatch.setattr(archives, "MAX_FILES", 1)
    monkeypatch.setattr(zipfile, "ZipFile", None)
    assert "limit of 1 files" in refusal(archive)
