"""Text files as people save them, read so that they can be written back byte for byte."""

import codecs
import io
import os
import re
import stat
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.errors import InputError, reason_of

MEGABYTE = 1 << 20
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_MARKS = (  # UTF-32 comes first: its little-endian mark starts like UTF-16's.
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


class Encoding(NamedTuple):
    codec: str = "utf-8"
    mark: bytes = b""

    def encode(self, text: str) -> bytes:
        try:
            return self.mark + text.encode(self.codec)
        except UnicodeEncodeError:  # New text that the file's old code page can't hold.
            return text.encode()


def decode(content: bytes, name: str) -> tuple[str, Encoding]:
    mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
    candidates: tuple[str, ...] = ("utf-8", "cp1252", "latin-1")
    if wide := next((pair for pair in _MARKS if content.startswith(pair[0])), None):
        mark, candidates = wide[0], (wide[1],)
    elif content[1:4:2] == b"\0\0":
        candidates = ("utf-16-le",)
    elif content[0:4:2] == b"\0\0":
        candidates = ("utf-16-be",)
    for codec in candidates:
        try:
            text = content[len(mark) :].decode(codec)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text, Encoding(codec, mark)
    raise InputError(
        f"{name} is not text: it is damaged, or another kind of file. Restore it or move it away."
    )


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, only CR and LF end a line, as in an editor."""
    return _LINE.findall(text)


def line_end(line: str) -> str:
    return "\r\n" if line.endswith("\r\n") else line[-1] if line.endswith(("\r", "\n")) else ""


def usual_line_end(text: str, default: str = "\n") -> str:
    both = text.count("\r\n")
    counts = {"\r\n": both, "\n": text.count("\n") - both, "\r": text.count("\r") - both}
    usual = max(counts, key=counts.__getitem__)
    return usual if counts[usual] else default


def read_bytes(path: Path | str, limit: int, kind: str) -> bytes | None:
    """The file's content, or None where there is no such file. `kind` is, say, "a label file"."""
    try:
        status = os.stat(path)  # noqa: PTH116  # Making a Path takes longer than reading a small file.
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path} should be {kind}, but is a folder or a device. Move it away.")
        if status.st_size > limit:
            raise InputError(
                f"{path} is {status.st_size / MEGABYTE:,.1f} MB, over the limit of {limit // MEGABYTE:,} MB "
                f"for {kind}. Check that it is the right file."
            )
        with io.FileIO(path) as stream:
            return stream.readall()
    except FileNotFoundError:
        if os.path.lexists(path):
            raise InputError(f"{path} is a link to a file that is missing. Restore that file.") from None
        return None
    except OSError as error:
        raise InputError(f"{path} can't be read: {reason_of(error)}.") from error


def excerpt(text: str) -> str:
    """A short, printable quotation for a message."""
    shown = "".join(letter if letter.isprintable() else " " for letter in text.strip()[:40])
    return f"“{shown}…”" if len(text.strip()) > 40 else f"“{shown}”"
