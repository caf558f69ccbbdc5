"""A zip archive as it was downloaded, unpacked beside an import's output for as long as the import runs."""

import json
import os
import re
import shutil
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import structs

from hbb2obb_gui.core.errors import InputError, ReviewError, reason_of
from hbb2obb_gui.core.messages import Command, Message, Option, Place, Remedy, advice, as_message, joined
from hbb2obb_gui.core.progress import Progress, Unit
from hbb2obb_gui.dataset.formats.collection import Notes
from hbb2obb_gui.dataset.formats.registry import annotation_suffixes
from hbb2obb_gui.dataset.text import MEGABYTE, decode, head_and_tail, one_line
from hbb2obb_gui.tasks.exchange.staging import scratch_for

MAX_FILES = 500_000
MAX_UNPACKED_BYTES = 100 << 30
MAX_GROWTH, _ANY_GROWTH_BYTES = 100, 256 * MEGABYTE  # Up to that size, it may grow by any factor.
_MAX_LIST_BYTES = 512 * MAX_FILES
_DEEPEST = 100
_BLOCK_BYTES = 4096  # What even the smallest file takes on a disk.
_IS_ENCRYPTED, _IS_UTF8 = 0x1, 0x800
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # `zipfile` unpacks the others in unbounded memory.
_CODE_PAGES = ("utf-8", "cp437", "cp850", "cp852", "cp866", "gb18030", "cp932", "cp949", "cp950")
_OTHER_SUFFIXES = (".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar")  # They are only refused.
_SAMPLED = 10  # Names, and files that may mention them.
_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, NotImplementedError, ValueError)
_BY_HAND = "Unpack it with another program, and import the folder."
_Parts = tuple[str, ...]


def is_archive(path: Path) -> bool:
    """A download may have lost its suffix."""
    is_zip = not path.suffix and path.is_file() and zipfile.is_zipfile(path)
    return is_zip or (path.suffix.lower() in (".zip", *_OTHER_SUFFIXES) and path.is_file())


class Unpacked:
    def __init__(self, archive: Path, folder: Path) -> None:
        self.archive, self.folder, self.notes = archive, folder, Notes()

    def in_own_names(self, text: str) -> Message:
        """The message with the archive's members in place of the files that they became."""

        def named(part: str) -> str:
            return part.replace(str(self.folder), str(self.archive))

        def control(part: str | Option | Command) -> str | Option | Command:
            if isinstance(part, Command):
                return structs.replace(part, arguments=tuple(map(control, part.arguments)))
            return named(part) if isinstance(part, str) else structs.replace(part, value=named(part.value))

        text, where, cure = as_message(text).fields
        cure = cure and Remedy(cure.sentence, tuple(map(control, cure.parts)))
        return Message(named(text), Place(named(where.file), where.line), cure)


@contextmanager
def unpacked(
    archive: Path, out: Path, purpose: str, codec: str | None, progress: Progress
) -> Iterator[Unpacked]:
    """Only plain files are written, each below a folder of ours. `codec` is for names that aren't Unicode."""
    with _opened(archive) as zipped, scratch_for(out, purpose) as scratch:
        # Images and names files are looked for a few folders up, where there must be nothing.
        result = Unpacked(archive, scratch / "_" / "_" / (archive.stem.strip(". ") or "_"))
        members = _members(zipped, archive, codec, result.notes)
        _check_size(archive, members, scratch)
        _unpack(zipped, members, result, progress)
        try:
            yield result
        except ReviewError as error:
            kind = InputError if isinstance(error, InputError) else ReviewError
            raise kind(joined("\n", [result.in_own_names(error.message), *result.notes.lines()])) from None


def _opened(archive: Path) -> zipfile.ZipFile:
    if archive.suffix.lower() in _OTHER_SUFFIXES:  # `zipfile` might find a zip archive that lies inside it.
        raise InputError(f"{archive} is another kind of archive than zip. {_BY_HAND}")
    try:
        _check_count(archive, *_stated_count(archive))
        return zipfile.ZipFile(archive)
    except OSError as error:
        raise InputError(f"{archive} can't be read: {reason_of(error)}.") from None
    except InputError:
        raise
    except _DAMAGE:
        raise InputError(f"{archive} {_why_unreadable(archive)}") from None


def _why_unreadable(archive: Path) -> str:
    start = head_and_tail(archive)
    if archive.with_suffix(".z01").exists():
        return f"is one part of a split archive. {_BY_HAND}"
    if start.startswith((b"Rar!", b"7z", b"\x1f\x8b")):
        return f"is another kind of archive than zip. {_BY_HAND}"
    causes = {b"": "is empty", b"P": "is cut short or damaged", b"<": "is a web page, and no archive"}
    return f"{causes.get(start[:1], 'is no zip archive')}. Download it again."


def _stated_count(archive: Path) -> tuple[int, int]:
    """Its members and the size of their list, from its end. `zipfile` would first read all of that list."""
    with archive.open("rb") as stream:
        stream.seek(max(stream.seek(0, os.SEEK_END) - (1 << 17), 0))
        tail = stream.read()
    if (end := tail.rfind(b"PK\5\6")) < 0:
        return 0, 0
    is_large = end >= 76 and tail.startswith(b"PK\6\6", end - 76)
    count, size = (
        struct.unpack_from("<QQ", tail, end - 44) if is_large else struct.unpack_from("<HI", tail, end + 10)
    )
    return count, size


def _check_count(archive: Path, count: int, list_bytes: int = 0) -> None:
    if count > MAX_FILES or list_bytes > _MAX_LIST_BYTES:
        raise InputError(
            f"{archive} holds more than the limit of {MAX_FILES:,} files and folders. {_BY_HAND}"
        )


def _members(
    zipped: zipfile.ZipFile, archive: Path, codec: str | None, notes: Notes
) -> dict[_Parts, zipfile.ZipInfo]:
    """The files to unpack, by their paths."""
    members, every = dict[_Parts, zipfile.ZipInfo](), zipped.infolist()
    _check_count(archive, len(every))
    for member, name in zip(every, _names(zipped, archive, codec, notes), strict=True):
        parts = tuple(each for each in re.split(r"^[A-Za-z]:[\\/]|[\\/]", name) if each not in ("", "."))
        shown = f"{archive.name}/{name}"
        if os.name == "nt":
            parts = tuple(re.sub(r'[<>:"|?*]', "_", each) for each in parts)
        if not all(each.strip(". ") for each in parts) or len(parts) > _DEEPEST:
            notes.add("Files whose paths lead out of the archive or too deep, left out", shown)
        elif stat.S_ISLNK(member.external_attr >> 16):
            notes.add("Links, left out", shown)
        elif not parts or name.endswith(("/", "\\")) or any(map(_is_hidden, parts)):
            continue
        elif name.lower().endswith(".zip"):
            notes.add("Archives inside the archive, which aren't opened", shown)
        elif member.flag_bits & _IS_ENCRYPTED:
            raise InputError(f"{archive} is encrypted with a password. {_BY_HAND}")
        elif member.compress_type not in _METHODS:
            method = zipfile.compressor_names.get(member.compress_type, "an unknown method")  # type: ignore[attr-defined]
            raise InputError(f"{shown} is compressed by {method}, which isn't read. {_BY_HAND}")
        elif members.setdefault(parts, member).CRC != member.CRC:
            raise InputError(f"{archive} holds two different files called {name}. {_BY_HAND}")
    if not members:
        raise InputError(joined("\n", [f"{archive} holds no file to import.", *notes.lines()]))
    return members


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _names(zipped: zipfile.ZipFile, archive: Path, codec: str | None, notes: Notes) -> list[str]:
    """macOS writes UTF-8 without saying so, and Windows its own code page."""
    members = zipped.infolist()
    names = [one_line(each.orig_filename) for each in members]
    unmarked = [
        at for at, each in enumerate(members) if not (each.flag_bits & _IS_UTF8 or names[at].isascii())
    ]
    if not unmarked:
        return names
    listing = "\n".join(names[at] for at in unmarked).encode("cp437")
    if not (used := _mentioned_in(zipped, listing)):
        text, (used, _) = decode(listing, f"The list of files in {archive}", codec)
        if not codec and len(text) == len(listing):  # A guess among single bytes is worse than zip's own.
            used = "cp437"
        if not (codec or used == "utf-8"):
            guess = f"The names in {archive.name} are not UTF-8, and are read as {used}."
            notes.say(
                advice(
                    guess, "If they look wrong, choose another ({}).", Option("encoding", command="import")
                )
            )
    for at in unmarked:
        names[at] = one_line(names[at].encode("cp437").decode(used, "replace"))
    return names


def _mentioned_in(zipped: zipfile.ZipFile, listing: bytes) -> str | None:
    """The code page in which the names are those that the annotations give. Short names defy a guess."""
    texts = (each for each in zipped.infolist() if each.filename.lower().endswith(annotation_suffixes()))
    sample = b""
    for member in sorted(texts, key=lambda each: -each.file_size)[:_SAMPLED]:
        if member.compress_type in _METHODS:  # A fault is told when the member is unpacked.
            with suppress(*_DAMAGE, RuntimeError, OSError), zipped.open(member) as stream:
                sample += stream.read(MEGABYTE)
    for codec in _CODE_PAGES:
        with suppress(UnicodeError):
            files = (re.split(r"[\\/]", each)[-1] for each in listing.decode(codec).split("\n"))
            names = [each for each in files if not each.isascii()][:_SAMPLED]
            if any(name.encode() in sample or json.dumps(name)[1:-1].encode() in sample for name in names):
                return codec
    return None


def _check_size(archive: Path, members: dict[_Parts, zipfile.ZipInfo], scratch: Path) -> None:
    """`zipfile` never gives more of a member than its stated size."""
    size = sum(each.file_size for each in members.values())
    text = f"{archive} would unpack to {size / MEGABYTE:,.0f} MB"
    if size > MAX_UNPACKED_BYTES:
        raise InputError(f"{text}, over the limit of {MAX_UNPACKED_BYTES >> 30} GB. {_BY_HAND}")
    if size > max(_ANY_GROWTH_BYTES, MAX_GROWTH * archive.stat().st_size):
        raise InputError(
            f"{text}, over the limit of {MAX_GROWTH} times its own size. Check that it is a dataset."
        )
    needed, free = 2 * (size + _BLOCK_BYTES * len(members)), shutil.disk_usage(scratch).free
    if needed > free:
        raise InputError(
            f"{text}, and its images are then copied. That needs {needed / MEGABYTE:,.0f} MB, and the new "
            f"folder's disk has {free / MEGABYTE:,.0f} MB free. Make room, or choose another disk."
        )


def _unpack(
    zipped: zipfile.ZipFile, members: dict[_Parts, zipfile.ZipInfo], result: Unpacked, progress: Progress
) -> None:
    done, total = 0, sum(each.file_size for each in members.values())
    for parts, member in members.items():
        path, shown = result.folder.joinpath(*parts), result.archive.joinpath(*parts)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with zipped.open(member) as source, path.open("xb") as target:
                while piece := source.read(MEGABYTE):
                    done += target.write(piece)
                    progress("Unpacking", done, total, Unit.BYTES)
        except (FileExistsError, NotADirectoryError, IsADirectoryError):
            raise InputError(f"{shown} has the name of another file or folder there. {_BY_HAND}") from None
        except OSError as error:
            raise InputError(f"{shown} can't be unpacked: {reason_of(error)}.") from None
        except _DAMAGE as error:
            raise InputError(
                f"{shown} is damaged ({reason_of(error)}). Download the archive again."
            ) from None
