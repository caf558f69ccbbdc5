"""Listing folders quickly and in natural order, and matching names whatever their case or Unicode form."""

import contextlib
import itertools
import os
import re
import time
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from hbb2obb_gui.core.errors import reason_of
from hbb2obb_gui.dataset.images import IMAGE_SUFFIXES

_SKIPPED_FOLDERS = re.compile(  # The system's, and VOC's and COCO's masks, which are named like their images.
    r"__macosx|__pycache__|\$recycle\.bin|system volume information|@eadir|"
    r"segmentation(class|object)(aug)?|panoptic_(stuff_|semseg_)?(train|val)\d{4}|stuff_\w+_pixelmaps",
    re.IGNORECASE,
)
DEEPEST = 200
_SOME_ENTRIES = 2_000
_TICK_NS = 2 * 10**9  # The coarsest step of a modification time, which is FAT's.


def fold(name: str) -> str:
    """The form in which two names are equal if macOS or Windows would take them for one."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFD", name).casefold()


def loose_stem(name_stem: str) -> str:
    """Folded, and without what tools do to an image's name: percent-encoding, odd spaces, its suffix kept."""
    loose = " ".join(fold(unquote(name_stem) if "%" in name_stem else name_stem).split())
    return stem(loose) if loose.endswith(IMAGE_SUFFIXES) else loose


def bare_name(name: str) -> str:
    """Without case, spaces, `_` and `-`."""
    return re.sub(r"[\s_-]+", "", fold(name))


def stem(name: str) -> str:
    return name.rpartition(".")[0]


def inside(folder: Path, relative: str) -> str:
    """`str(folder / relative)`, in a tenth of the time. It is done several times for every image."""
    return f"{str(folder).removesuffix(os.sep)}{os.sep}{relative.replace('/', os.sep)}"


def shown_from(root: Path, path: Path) -> str:
    """For messages: relative to `root` if it lies inside, else in full."""
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def is_text(name: str) -> bool:
    return name[-4:].lower() == ".txt"


def naturally_sorted(names: list[str]) -> list[str]:
    """Ignores case and puts 2 before 10. It runs at launch, where natsort would take ten times as long.

    The sort key of a name is its bytes, with each number's leading zeros replaced by its length.
    """
    if len(names) < 2:
        return list(names)
    names = sorted(names)
    text = np.frombuffer(fold("\0".join(["", *names, ""])).encode(errors="surrogatepass"), np.uint8)
    is_digit = (text >= ord("0")) & (text <= ord("9"))
    edges = np.flatnonzero(is_digit[1:] != is_digit[:-1]) + 1
    starts, ends = edges[::2], edges[1::2]  # Of the numbers.
    kept, firsts, padded = np.ones(len(text), np.bool_), starts.copy(), np.arange(len(starts))
    while len(padded):  # Each round drops one leading zero from the numbers that still have one.
        padded = padded[(text[firsts[padded]] == ord("0")) & (firsts[padded] + 1 < ends[padded])]
        kept[firsts[padded]] = False
        firsts[padded] += 1
    # The "0" before each length makes a number sort among other characters as a digit does.
    lengths = np.column_stack([np.full(len(starts), ord("0")), np.minimum(ends - firsts, 255)]).ravel()
    places = np.repeat(starts, 2)
    keys = np.insert(text, places, lengths)[np.insert(kept, places, True)].tobytes().split(b"\0")[1:-1]
    return [names[index] for index in sorted(range(len(names)), key=keys.__getitem__)]


class Listing:
    """A folder's visible entries at one moment. A folder that is missing or unreadable has none."""

    def __init__(self, path: Path) -> None:
        self.files: list[str] = []
        self._by_suffix: dict[str, list[str]] = {}
        self._stems: dict[str | None, _Stems] = {}
        self.error, self.changed_ns, self.listed_ns = "", _changed_ns(path), time.time_ns()
        folders: list[str] = []
        try:
            if len(path.parts) > DEEPEST:  # Python's own functions on paths recurse, once for each level.
                raise OSError(f"it lies over {DEEPEST} folders deep")
            with os.scandir(path) as entries:
                for entry in entries:
                    if (name := entry.name)[0] != ".":
                        try:
                            (folders if entry.is_dir() else self.files).append(name)
                        except OSError:  # A link to itself.
                            self.files.append(name)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            self.error = reason_of(error)
        self.folders = naturally_sorted([name for name in folders if not _SKIPPED_FOLDERS.fullmatch(name)])

    @cached_property
    def images(self) -> list[str]:
        return [name for name in self.files if name.lower().endswith(IMAGE_SUFFIXES)]

    @property
    def texts(self) -> list[str]:
        return self.ending_in(".txt")

    def ending_in(self, suffix: str) -> list[str]:
        if suffix not in self._by_suffix:
            names = [] if len(self.images) == len(self.files) else self.files
            self._by_suffix[suffix] = [name for name in names if name[-len(suffix) :].lower() == suffix]
        return self._by_suffix[suffix]

    @property
    def unlike_images(self) -> list[str]:
        if len(self.images) == len(self.files):
            return []
        return [name for name in self.files if not name.lower().endswith(IMAGE_SUFFIXES)]

    @cached_property
    def others(self) -> list[str]:
        """The same, sorted."""
        return sorted(self.unlike_images)

    def images_called(self, name_stem: str) -> list[str]:
        return self.called(name_stem, None)

    def called(self, name_stem: str, suffix: str | None) -> list[str]:
        """The files with this stem, as `loose_stem` has it. No `suffix` stands for any image's."""
        if suffix not in self._stems:
            self._stems[suffix] = _Stems(self.ending_in(suffix) if suffix else self.images)
        return self._stems[suffix].find(name_stem)

    def has_labels_beside(self, suffix: str) -> bool:
        return any(self.images_called(stem(name)) for name in self.ending_in(suffix))


def _changed_ns(folder: Path) -> int:
    try:
        return folder.stat().st_mtime_ns
    except OSError:
        return 0


class _Stems:
    """Names by their `loose_stem`."""

    def __init__(self, names: list[str]) -> None:
        folded = fold("\0".join(names))
        stems = [name.rpartition(".")[0] for name in folded.split("\0")] if names else []
        # Most folders have no name that folding leaves loose, and this is done at launch.
        if not folded.isascii() or "%" in folded or " " in folded or folded.count(".") > len(names):
            stems = list(map(loose_stem, stems))
        self._last = dict(zip(stems, names, strict=True))
        self._shared: dict[str, list[str]] = {}
        if len(self._last) < len(names):
            for folded, name in zip(stems, names, strict=True):
                if name != self._last[folded]:
                    self._shared.setdefault(folded, []).append(name)

    def find(self, name_stem: str) -> list[str]:
        folded = loose_stem(name_stem)
        return sorted([self._last[folded], *self._shared.get(folded, ())]) if folded in self._last else []


class Folders:
    """A cache of listings. Threads may share it: at worst two of them list one folder."""

    def __init__(self) -> None:
        self._listings: dict[Path, Listing] = {}

    def __reduce__(self) -> tuple[type["Folders"], tuple[()]]:
        """A child process lists the folders for itself."""
        return Folders, ()

    def __getitem__(self, path: Path) -> Listing:
        return self._listings.get(path) or self._listings.setdefault(path, Listing(path))

    def glance(self, path: Path) -> Listing:
        """A listing that is only kept if it has images: a label folder's would take memory, and go stale."""
        listing = self._listings.get(path) or Listing(path)
        return self._listings.setdefault(path, listing) if listing.images else listing

    def forget(self, paths: Iterable[Path]) -> None:
        for path in paths:
            self._listings.pop(path, None)

    def forget_changed(self) -> bool:
        """Gives whether any folder has changed.

        One that was listed just after a change counts as changed: a second change may have the same time.
        """
        changed = [
            path
            for path, listing in list(self._listings.items())
            if listing.changed_ns != _changed_ns(path)
            or abs(listing.listed_ns - listing.changed_ns) < _TICK_NS
        ]
        self.forget(changed)
        return bool(changed)

    def errors(self, top: Path) -> list[tuple[Path, str]]:
        """The folders under `top` that couldn't be listed so far, with the reasons."""
        listings = list(self._listings.items())
        return [
            (path, listing.error) for path, listing in listings if listing.error and path.is_relative_to(top)
        ]

    def child(self, parent: Path, name: str) -> Path | None:
        """The subfolder `name`, in any case or Unicode form."""
        if is_folder(parent / name):
            return parent / name
        return next((parent / other for other in self[parent].folders if fold(other) == fold(name)), None)

    def respelled(self, path: Path, top: Path) -> Path:
        """`path` with each part below `top` spelled as its folder lists it."""
        for part in path.parts[len(top.parts) :]:
            names = self[top].folders + self[top].files
            top /= part if part in names else next((n for n in names if fold(n) == fold(part)), part)
        return top

    def descend(self, parent: Path, parts: tuple[str, ...]) -> Path:
        """`parent / parts`, spelled like the folders that exist."""
        for part in parts:
            parent = self.child(parent, part) or parent / part
        return parent


def is_folder(path: Path) -> bool:
    """Unlike `Path.is_dir`, it never raises."""
    return os.path.isdir(path)  # noqa: PTH112


def same_file(a: Path, b: Path) -> bool:
    try:
        return a == b or a.samefile(b)
    except OSError:
        return False


def some_entries(folder: Path) -> list[str]:
    """Some of a folder's visible entries, and all of a small one's, at a bounded cost."""
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return sorted(
            entry.name for entry in itertools.islice(entries, _SOME_ENTRIES) if entry.name[0] != "."
        )
    return []


def walk(top: Path) -> Iterator[tuple[Path, Listing]]:
    """Every visible folder under `top`, once, freshly listed, in natural order."""
    pending, seen = [top], set()
    while pending:
        folder = pending.pop()
        if (real := os.path.realpath(folder)) not in seen:
            seen.add(real)
            listing = Listing(folder)
            yield folder, listing
            children = (folder / name for name in reversed(listing.folders))
            pending += [child for child in children if not leads_above(child, real)]


def leads_above(folder: Path, real_parent: str) -> bool:
    """Whether `folder` is a link to its parent or above: a loop, which would also leave the dataset."""
    return os.path.islink(folder) and Path(real_parent).is_relative_to(os.path.realpath(folder))  # noqa: PTH114
