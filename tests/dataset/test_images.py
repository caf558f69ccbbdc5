import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset import images
from hbb2obb_gui.dataset.images import image_size, read_image
from tests.support import REPOSITORY, write_image


@pytest.fixture(scope="module")
def training_imread():
    pytest.importorskip("ultralytics")
    from ultralytics.utils.patches import imread

    return imread


@pytest.fixture
def picture(tmp_path):
    with Image.open(write_image(tmp_path / "plain.png", (48, 30))) as image:
        return image.copy()


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("large", [False, True])
def test_orientations_agree_with_training(
    tmp_path, picture, training_imread, monkeypatch, suffix, mode, large
):
    if large:
        monkeypatch.setattr(images, "_LARGE_PIXELS", 0)
    for orientation in range(10):
        path = tmp_path / f"{orientation}.{suffix}"
        picture.convert(mode).save(path, exif=exif(orientation))
        np.testing.assert_array_equal(pixels := read_image(path), training_imread(path))
        assert pixels.flags.c_contiguous
        assert image_size(path) == pixels.shape[1::-1] == ((30, 48) if 5 <= orientation <= 8 else (48, 30))


def test_orientation_in_odd_places_agrees_with_training(tmp_path, picture, training_imread):
    picture.save(tmp_path / "xmp.jpg", xmp=b'<rdf:Description tiff:Orientation="6"/>')
    plain = (tmp_path / "plain.png").read_bytes()
    (tmp_path / "late.png").write_bytes(plain[:-12] + png_chunk(b"eXIf", exif(6).tobytes()[6:]) + plain[-12:])
    for path in (tmp_path / "xmp.jpg", tmp_path / "late.png"):
        np.testing.assert_array_equal(pixels := read_image(path), training_imread(path))
        assert image_size(path) == pixels.shape[1::-1]


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("grey.JPG", "L"),
        ("cmyk.jpeg", "CMYK"),
        ("cmyk.tif", "CMYK"),
        ("palette.PNG", "P"),
        ("palette.bmp", "P"),
        ("alpha.png", "RGBA"),
        ("grey alpha.png", "LA"),
        ("alpha.TIFF", "RGBA"),
        ("街 é &lt; 100% [1].webp", "RGBA"),
    ],
)
def test_colour_modes_become_bgr(tmp_path, picture, name, mode):
    converted = picture.convert(mode)
    converted.save(tmp_path / name, **({} if "tif" in name.lower() else {"quality": 100, "lossless": True}))
    pixels = read_image(tmp_path / name)
    assert pixels.dtype == np.uint8
    assert np.abs(pixels[..., ::-1] - np.asarray(converted.convert("RGB"), dtype=int)).mean() < 2


@pytest.mark.parametrize(
    ("name", "dtype", "channels"),
    [("a.png", np.uint16, 1), ("a.png", np.uint16, 4), ("a.tif", np.uint16, 3), ("a.tif", np.float32, 1)],
)
def test_deep_images_are_stretched_despite_a_hot_pixel(tmp_path, name, dtype, channels):
    ramp = np.tile(np.linspace(7000, 7500, 100), (60, 1))
    ramp[0, 0] = 65535
    cv2.imwrite(str(tmp_path / name), np.dstack([ramp.astype(dtype)] * channels))
    pixels = read_image(tmp_path / name)
    assert pixels.shape == (60, 100, 3)
    assert pixels[30, :, 1] == pytest.approx(np.linspace(0, 255, 100), abs=1)


def test_the_content_counts_and_not_the_suffix(tmp_path, picture):
    picture.save(tmp_path / "a.jpg", format="PNG")
    np.testing.assert_array_equal(read_image(tmp_path / "a.jpg")[..., ::-1], picture)


def test_a_jpeg_without_its_end_marker_opens_and_is_left_alone(tmp_path):
    path = write_image(tmp_path / "a.jpg")
    whole, content = read_image(path), path.read_bytes()[:-2]
    path.write_bytes(content)
    np.testing.assert_array_equal(read_image(path), whole)
    assert path.read_bytes() == content


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "webp", "tif"])
@pytest.mark.parametrize("large", [False, True])
@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
def test_a_file_cut_short_is_refused(tmp_path, monkeypatch, suffix, large):
    if large:
        monkeypatch.setattr(images, "_LARGE_PIXELS", 0)
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (60, 80, 3), dtype=np.uint8)).save(path)
    content = path.read_bytes()
    for length in (0, 1, 5, 13, 30, 100, len(content) // 2):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match=path.name):
            read_image(path)


def test_other_files_are_refused_with_the_reason(tmp_path):
    (tmp_path / "page.jpg").write_text("<html>404</html>", newline="")
    with pytest.raises(InputError, match="not a JPEG"):
        image_size(tmp_path / "page.jpg")
    with pytest.raises(InputError, match=r"No such file|not f"):
        read_image(tmp_path / "gone.jpg")


def test_a_gigapixel_is_the_limit(tmp_path):
    def header_only(width, height):
        header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
        (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header)
        return tmp_path / "a.png"

    assert image_size(header_only(40_000, 25_000)) == (40_000, 25_000)
    with pytest.raises(InputError, match="1 gigapixel"):
        read_image(header_only(40_000, 25_001))


def test_reading_a_size_needs_no_opencv(tmp_path):
    code = "import sys, pathlib; from hbb2obb_gui.dataset import dataset, images; "
    code += "print(images.image_size(pathlib.Path(sys.argv[1])), 'cv2' in sys.modules)"
    command = [sys.executable, "-c", code, write_image(tmp_path / "a.jpg")]
    assert subprocess.check_output(command, text=True, cwd=REPOSITORY).strip() == "(400, 300) False"


@pytest.mark.parametrize(("name", "count"), [("exif-orientation", 9), ("image-formats", 15)])
def test_real_images_agree_with_training(shared_copy, training_imread, name, count):
    paths = [path for path in shared_copy(name).rglob("*") if path.suffix in images.IMAGE_SUFFIXES]
    assert len(paths) == count
    for path in paths:
        pixels = read_image(path)
        assert pixels.shape == (*image_size(path)[::-1], 3)
        if "16bit" in path.name or path.name == "i_trns.png":
            assert (pixels.min(), pixels.max()) == (0, 255)
        else:
            np.testing.assert_array_equal(pixels, training_imread(path))


def test_a_jpeg_beyond_pillows_own_limit_has_a_size_and_the_limit_stays(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1_000_000)
    path = write_image(tmp_path / "a.jpg")
    content, size = path.read_bytes(), struct.pack(">HH", 300, 400)
    path.write_bytes(content.replace(size, struct.pack(">HH", 20_000, 30_000), 1))
    assert (image_size(path), Image.MAX_IMAGE_PIXELS) == ((30_000, 20_000), 1_000_000)
    path.write_bytes(content.replace(size, struct.pack(">HH", 60_000, 60_000), 1))
    with pytest.raises(InputError, match="1 gigapixel"):
        image_size(path)


@pytest.mark.parametrize("suffix", ["heic", "avif", "jp2"])
def test_the_formats_that_pillow_decodes(tmp_path, suffix):
    path = REPOSITORY / "tests/dataset/blue.heic"  # Nothing that we depend on can write HEIC.
    if suffix != "heic":
        Image.new("RGB", (48, 30), "blue").save(path := tmp_path / f"a.{suffix}")
    assert image_size(path) == (48, 30)
    assert np.abs(read_image(path) - np.array([255, 0, 0])).max() < 5
