"""An image's size and orientation, from its header alone.

Pillow's format classes are called directly: `PIL.Image.open` refuses large images, and Ultralytics
replaces it with a version that installs packages.
"""

import contextlib
import os
import struct
from typing import BinaryIO, NamedTuple

from hbb2obb_gui.geometry import Size

_ORIENTATION, _TIFF_WIDTH, _TIFF_HEIGHT, _TIFF_BITS = 274, 256, 257, 258


class Header(NamedTuple):
    format: str
    stored_size: Size
    orientation: int = 1
    deep: bool = False  # More than 8 bits a channel.

    @property
    def size(self) -> Size:
        width, height = self.stored_size
        return (height, width) if self.orientation >= 5 else (width, height)


def read_header(stream: BinaryIO) -> Header | None:
    """Goes by the content, not the suffix. None for an unknown format; raises on a damaged header."""
    start = stream.read(32)
    stream.seek(0)
    if start.startswith(b"\xff\xd8\xff"):
        return _jpeg(stream)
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
    return None


def _jpeg(stream: BinaryIO) -> Header:
    """Walks the segments, which is ten times quicker than Pillow: a scan asks for every image's size."""
    stream.seek(2)
    exif, size = None, None
    while True:
        (byte,) = stream.read(1)
        if byte != 0xFF:
            continue
        while byte == 0xFF:
            (byte,) = stream.read(1)
        if byte == 0xDA:
            if size is None:
                raise ValueError("no frame header")
            return Header("JPEG", size, _orientation(exif))
        if byte <= 1 or 0xD0 <= byte <= 0xD9:
            continue
        length = max(int.from_bytes(stream.read(2)) - 2, 0)
        if 0xC0 <= byte <= 0xCF and byte not in (0xC4, 0xC8, 0xCC):
            height, width = struct.unpack_from(">HH", stream.read(length), 1)
            size = width, height
        elif byte == 0xE1 and exif is None:
            segment = stream.read(length)
            exif = segment if segment.startswith(b"Exif\0") else None
        else:
            stream.seek(length, os.SEEK_CUR)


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
    return Header("TIFF", size, _valid(tags.get(_ORIENTATION)), max(tags.get(_TIFF_BITS, (1,))) > 8)


def _orientation(exif: bytes | None) -> int:
    """EXIF's own tag alone: Pillow would also follow XMP, which OpenCV, and so training, ignores."""
    if not exif:
        return 1
    exif = exif[6:] if exif.startswith(b"Exif\0") else exif
    order = "<" if exif.startswith(b"II") else ">"
    with contextlib.suppress(struct.error):
        (table,) = struct.unpack_from(f"{order}I", exif, 4)
        for entry in range(struct.unpack_from(f"{order}H", exif, table)[0]):
            tag, _, _, value = struct.unpack_from(f"{order}HHIH", exif, table + 2 + 12 * entry)
            if tag == _ORIENTATION:
                return _valid(value)
    return 1


def _valid(orientation: object) -> int:
    return orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1
