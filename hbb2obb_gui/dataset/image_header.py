"""An image's size and orientation, from its header alone.

Pillow's format classes are called directly: `PIL.Image.open` refuses large images, and Ultralytics
replaces it with a version that installs packages.
"""

import contextlib
import os
import struct
import warnings
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, cast

from hbb2obb_gui.core.geometry import Size

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

# Pillow warns of damaged EXIF data, but the image opens without it.
warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")
_ORIENTATION, _TIFF_WIDTH, _TIFF_HEIGHT, _TIFF_BITS = 274, 256, 257, 258
_TIFF_COLOURS, _TIFF_BANDS, _TIFF_PLANAR, _TIFF_NO_DATA = 262, 277, 284, 42113
_USUAL_BANDS = {2: 3, 5: 4, 6: 3, 8: 3}  # By colour space: RGB, CMYK, YCbCr and Lab.


class Header(NamedTuple):
    format: str
    stored_size: Size
    orientation: int = 1
    deep: bool = False  # More than 8 bits a channel.
    banded: bool = False  # A TIFF that OpenCV refuses or misreads: planar, or with further bands.
    no_data: float | None = None  # The pixel value with which a GeoTIFF marks missing data.

    @property
    def size(self) -> Size:
        width, height = self.stored_size
        return (height, width) if self.orientation >= 5 else (width, height)


def read_header(stream: BinaryIO) -> Header | None:
    """Goes by the content, not the suffix. None for an unknown format; raises on a damaged header."""
    start = stream.read(32)
    stream.seek(0)
    if start.startswith(b"\xff\xd8\xff"):
        from PIL.JpegImagePlugin import JpegImageFile

        jpeg = JpegImageFile(stream)
        return Header("JPEG", jpeg.size, _orientation(jpeg.info.get("exif")))
    if start.startswith(b"\x89PNG\r\n\x1a\n"):
        width, height, bits = struct.unpack_from(">IIB", start, 16)
        return Header("PNG", (width, height), _orientation(_png_exif(stream)), bits > 8)
    if start.startswith(b"RIFF") and start[8:12] == b"WEBP":
        from PIL.WebPImagePlugin import WebPImageFile

        webp = WebPImageFile(stream)
        return Header("WebP", webp.size, _orientation(webp.info.get("exif")))
    if start.startswith(b"BM"):
        from PIL.BmpImagePlugin import BmpImageFile

        return Header("BMP", BmpImageFile(stream).size)
    if start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return _tiff(stream, start)
    if opened := open_rare(stream):
        return Header(
            str(opened.format),
            opened.size,
            _orientation(opened.info.get("exif")),
            opened.mode.startswith("I"),
        )
    return None


def open_rare(stream: BinaryIO) -> "ImageFile | None":
    """AVIF, HEIC or JPEG 2000, which Pillow decodes too."""
    start = stream.read(32)
    stream.seek(0)
    if start.startswith((b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51")):
        from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

        return Jpeg2KImageFile(stream)
    if start[4:8] != b"ftyp":
        return None
    if b"avi" in start[8:]:
        from PIL.AvifImagePlugin import AvifImageFile

        return AvifImageFile(stream)
    from pi_heif import HeifImageFile

    return cast("ImageFile", HeifImageFile(stream))


def _png_exif(stream: BinaryIO) -> bytes | None:
    """The chunk may follow the pixels, where Pillow would decode the image to find it."""
    stream.seek(8)
    while len(head := stream.read(8)) == 8 and head[4:] not in (b"IEND", b"\0\0\0\0"):
        length = int.from_bytes(head[:4])
        if head[4:] == b"eXIf":
            return stream.read(min(length, 1 << 20))
        stream.seek(length + 4, os.SEEK_CUR)
    return None


def _tiff(stream: BinaryIO, start: bytes) -> Header:
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    tags = ImageFileDirectory_v2(start[:16] if b"+" in start[2:4] else start[:8])
    stream.seek(tags.next)
    tags.load(stream)
    size = int(tags[_TIFF_WIDTH]), int(tags[_TIFF_HEIGHT])
    bands, usual = tags.get(_TIFF_BANDS, 1), _USUAL_BANDS.get(tags.get(_TIFF_COLOURS, 1), 1)
    banded = bands > usual or (bands > 1 and tags.get(_TIFF_PLANAR) == 2)
    no_data = None
    with contextlib.suppress(KeyError, ValueError):
        no_data = float(tags[_TIFF_NO_DATA].strip("\0"))
    deep = max(tags.get(_TIFF_BITS, (1,))) > 8
    return Header("TIFF", size, _valid(tags.get(_ORIENTATION)), deep, banded, no_data)


def _orientation(exif: bytes | None) -> int:
    """EXIF's own tag alone: Pillow would also follow XMP, which OpenCV, and so training, ignores."""
    if not exif:
        return 1
    from PIL.Image import Exif

    with contextlib.suppress(SyntaxError, struct.error):
        (tags := Exif()).load(exif)
        return _valid(tags.get(_ORIENTATION))
    return 1


def _valid(orientation: object) -> int:
    return orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1
