"""A dataset's COCO files, as they are on disk, and which image each of their entries means."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.files import bytes_hash, file_stamp
from hbb2obb_gui.core.words import counted, listed
from hbb2obb_gui.dataset.discovery.image_tree import ImageTree
from hbb2obb_gui.dataset.discovery.roots import split_in, split_named
from hbb2obb_gui.dataset.folders import shown_from
from hbb2obb_gui.dataset.image_index import ImageIndex, Score, StatedIn
from hbb2obb_gui.dataset.labels.coco import part_of
from hbb2obb_gui.dataset.labels.coco_file import MAX_COCO_BYTES, CocoFile, ImageEntry
from hbb2obb_gui.dataset.labels.named import Source
from hbb2obb_gui.dataset.text import MEGABYTE, guess_notices, read_bytes

LARGE_BYTES = MEGABYTE  # Reading or writing more would hold the window up.


class Loaded(NamedTuple):
    stamp: tuple[int, ...] | None
    key: str | None  # The hash of its content.
    coco: CocoFile | str  # Or why it can't be read.


class Claim(NamedTuple):
    """An entry in a COCO file that may mean one of the dataset's images. The greatest score wins."""

    score: Score
    path: Path
    image_id: str


@dataclass
class _State:
    files: dict[Path, Loaded] = field(default_factory=dict)
    claims: dict[str, Claim] = field(default_factory=dict)  # By image.
    homes: dict[str, Claim] = field(default_factory=dict)  # By folder: a claim to one of its images.
    doubts: dict[str, str] = field(default_factory=dict)  # By image: why its labels can't be read.
    notices: list[str] = field(default_factory=list)


class CocoFiles:
    """Threads may share it. A changed file is read again when it is next needed."""

    def __init__(self, tree: ImageTree, paths: Sequence[Path], codec: str | None) -> None:
        self._tree, self.paths, self._codec = tree, list(paths), codec
        self._state, self._lock = _State(), threading.RLock()
        self.is_matched = False  # Whether the entries are matched with the images that the dataset has now.
        self.last_read: dict[Path, CocoFile] = {}
        self.impatient: int | None = None  # The id of a thread that never waits for large files to be reread.

    def __reduce__(self) -> tuple[type["CocoFiles"], tuple[Any, ...]]:
        """A child process reads the files for itself."""
        return CocoFiles, (self._tree, self.paths, self._codec)

    @property
    def is_large(self) -> bool:
        return sum(each.stamp[0] for each in self._state.files.values() if each.stamp) > LARGE_BYTES

    @property
    def is_outdated(self) -> bool:
        files = self._state.files
        return not self.is_matched or any(file_stamp(path) != each.stamp for path, each in files.items())

    @property
    def notices(self) -> list[str]:
        return self._current().notices

    def readable(self) -> list[CocoFile]:
        return [each.coco for each in self._current().files.values() if isinstance(each.coco, CocoFile)]

    def path_of(self, image: str) -> Path:
        """The file that lists the image, else the one that lists others in its folder."""
        state = self._state if self._state.files else self._current()
        claim = state.claims.get(image) or state.homes.get(_folder(image))
        return claim.path if claim else self.paths[0]

    def covers(self, image: str) -> bool:
        """False for an image of a folder that no file has labels for, such as COCO's test2017."""
        state = self._current()
        all_read = len(self.readable()) == len(state.files)
        return not (all_read and state.claims) or _folder(image) in state.homes

    def content(self, image: str) -> bytes | None:
        """The image's part of its file, or None if it is unlabelled."""
        return content_of(*self.place_of(image))

    def place_of(self, image: str) -> tuple[CocoFile, str | None]:
        """The image's file, and its id there. The id is None if the file doesn't list it yet."""
        state = self._current()
        claim = state.claims.get(image)
        faults = (each.coco for each in state.files.values() if isinstance(each.coco, str))
        if fault := state.doubts.get(image) or (not claim and next(faults, None)):
            raise InputError(fault)
        home = claim or state.homes.get(_folder(image))
        if not home and state.claims:
            raise InputError(
                f"No COCO file lists an image of {_folder(image) or 'this folder'}, so there is nowhere to "
                "keep its boxes. Name its own file with --hbb_dir."
            )
        coco = state.files[home.path if home else self.paths[0]].coco
        assert isinstance(coco, CocoFile)
        return coco, claim.image_id if claim else None

    def entry_of(self, image: str) -> ImageEntry | None:
        coco, image_id = self.place_of(image)
        return None if image_id is None else coco.images[image_id]

    def name_for(self, image: str) -> str:
        """The image's `file_name`. A new one includes as many folders as those of the images beside it."""
        claim = self._state.claims.get(image)
        if claim and (entry := self.last_read[claim.path].images.get(claim.image_id)) and entry.file_name:
            return entry.file_name
        home = self._state.homes.get(_folder(image))
        return "/".join(image.split("/")[-(home.score.literal_folders + 1 if home else 1) :])

    def split_of(self, image: str) -> str | None:
        claim = self._current().claims.get(image)
        return split_of_coco(claim.path) if claim else None

    def parse(self, path: Path, content: bytes) -> CocoFile:
        """`content` may be any version of the file. The loaded version isn't parsed again."""
        known = self._state.files.get(path)
        if known and isinstance(known.coco, CocoFile) and known.key == bytes_hash(content):
            return known.coco
        return CocoFile(content, Source(self._shown(path), self._codec))

    def refresh(self) -> None:
        with self._lock:
            old = self._state.files
            stale = [path for path in self.paths if path not in old or old[path].stamp != file_stamp(path)]
            if stale or not self.is_matched:
                self._take({path: self._load(path)[0] for path in stale})

    def read_afresh(self, path: Path) -> bytes | None:
        """Read it even if its stamp is unchanged, since modification times can be too coarse."""
        with self._lock:
            loaded, content = self._load(path)
            self._take({path: loaded})
            return content

    def adopt(self, path: Path, coco: CocoFile, key: str) -> None:
        """Take in a file that this process has just written, without reading it back."""
        with self._lock:
            self._take({path: Loaded(file_stamp(path), key, coco)})

    def _current(self) -> _State:
        if not (threading.get_ident() == self.impatient and self.is_large) and self.is_outdated:
            self.refresh()
        return self._state

    def _load(self, path: Path) -> tuple[Loaded, bytes | None]:
        stamp, content = file_stamp(path), None
        try:
            if (content := read_bytes(path, MAX_COCO_BYTES, "a COCO file")) is None:
                raise InputError(f"{self._shown(path)} has gone. Bring it back.")
            return Loaded(stamp, bytes_hash(content), self.parse(path, content)), content
        except InputError as error:
            return Loaded(stamp, None, str(error)), content

    def _take(self, changed: dict[Path, Loaded]) -> None:
        old = self._state
        files = old.files | changed
        for path, (_, _, coco) in changed.items():
            if isinstance(coco, CocoFile):
                coco.follow_renames(self.last_read.get(path, coco))
                self.last_read[path] = coco
        if not self.is_matched or any(
            _listed(old.files[path]) != _listed(each) for path, each in changed.items()
        ):
            self._state, self.is_matched = self._matched(files), True
        else:
            self._state = _State(files, old.claims, old.homes, old.doubts, old.notices)

    def _matched(self, files: dict[Path, Loaded]) -> _State:
        state, index = _State(files), ImageIndex(self._tree.root, self._tree.images())
        for path, (_, _, coco) in files.items():
            if isinstance(coco, str):  # Its images stay its own, so that they say why they are locked.
                own = {image: claim for image, claim in self._state.claims.items() if claim.path == path}
                state.claims |= own
                state.doubts |= dict.fromkeys(own, coco)
                continue
            stated_in = StatedIn(path, split_of_coco(path))
            found = {
                key: index.best_matches(entry.file_name or "", stated_in)
                for key, entry in coco.images.items()
            }
            rivals = [(state.claims.get(each[0].image), each[0]) for each in found.values() if each]
            if 2 * sum(bool(old and old.score[:4] >= new.score[:4]) for old, new in rivals) > len(rivals):
                state.notices.append(
                    f"{coco.file} labels the same images, and is not used. Pass it as --hbb_dir to review it."
                )
                continue
            absent, converted = [], []
            for key, matches in found.items():
                name, doubt = coco.images[key].file_name, ""
                if not matches:
                    absent.append(name or "one with no file_name")
                elif len(matches) > 1:
                    images = [match.image for match in matches]
                    doubt = f"{coco.file} lists {name}, which could be {listed(images, 3)}"
                elif not matches[0].score.same_suffix:
                    converted.append(f"{name} → {matches[0].image}")
                for image, score in matches:
                    self._claim(state, image, Claim(score, path, key), doubt)
            if converted:
                text = f"{coco.file} lists {counted(len(converted), 'image')} with another suffix"
                state.notices.append(f"{text}: {listed(converted, 3)}.")
            if absent:
                text = f"{coco.file} lists {counted(len(absent), 'image')} that can't be found"
                state.notices.append(f"{text}: {listed(absent, 3)}. Their annotations stay as they are.")
            state.notices += guess_notices(coco.file, coco.text.encoding, self._codec)
        state.homes = {_folder(image): claim for image, claim in state.claims.items()}
        return state

    def _claim(self, state: _State, image: str, claim: Claim, doubt: str) -> None:
        old = state.claims.get(image)
        if old and old.score == claim.score:
            files = listed(list(dict.fromkeys(map(self._shown, (old.path, claim.path)))))
            state.doubts[image] = f"{image} is listed twice, in {files}. Remove one of the entries."
        elif not old or old.score < claim.score:
            state.claims[image] = claim
            state.doubts.pop(image, None)
            if doubt:
                state.doubts[image] = f"{doubt}. Give the file_name its folder."

    def _shown(self, path: Path) -> str:
        return shown_from(self._tree.root, path)


def content_of(coco: CocoFile, image_id: str | None) -> bytes | None:
    if image_id is None or image_id not in coco.images:
        return None
    lines = coco.lines(image_id)
    if not (lines or coco.images[image_id].labelled):
        return None
    return part_of(lines, coco.image_fields(image_id) or None)


def split_of_coco(path: Path) -> str | None:
    return split_in(path.stem) or split_named(path.parent.name)


def _folder(image: str) -> str:
    return image.rpartition("/")[0]


def _listed(loaded: Loaded) -> object:
    return loaded.coco if isinstance(loaded.coco, str) else loaded.coco.images
