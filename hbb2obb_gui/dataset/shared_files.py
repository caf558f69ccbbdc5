"""A dataset's label files that hold many images, as they are on disk, and which image each entry means."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct, structs

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.files import bytes_hash, file_stamp
from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.core.messages import Command, Message, Option, advice
from hbb2obb_gui.core.words import counted, listed
from hbb2obb_gui.dataset.discovery.image_tree import ImageTree
from hbb2obb_gui.dataset.discovery.label_search import LabelSearch
from hbb2obb_gui.dataset.discovery.roots import split_in
from hbb2obb_gui.dataset.discovery.splits import split_of_file, split_of_name
from hbb2obb_gui.dataset.folders import loose_stem, shown_from, stem
from hbb2obb_gui.dataset.formats.base import Context, ImageFacts
from hbb2obb_gui.dataset.formats.shared import Part, SharedFile, SharedFormat
from hbb2obb_gui.dataset.formats.skeletons import Skeleton
from hbb2obb_gui.dataset.image_index import ImageIndex, Match, NamesByImage, Score, StatedIn
from hbb2obb_gui.dataset.label_files import ImageParts, LabelFiles, Update
from hbb2obb_gui.dataset.labels.classes import names_after
from hbb2obb_gui.dataset.labels.interface import Labels
from hbb2obb_gui.dataset.text import MEGABYTE

if TYPE_CHECKING:
    from hbb2obb_gui.dataset.dataset import Dataset

LARGE_BYTES = MEGABYTE
_TEMPLATE_IMAGES, _TEMPLATE_LINES = 20, 50  # Of each file.
_FEW_FILES = 20


class _Loaded(NamedTuple):
    stamp: tuple[int, ...] | None
    key: str | None  # The hash of its content.
    file: SharedFile | str  # Or why it can't be read.


class _Claim(NamedTuple):
    """An entry in a file that may mean one of the dataset's images. The greatest score wins."""

    score: Score
    path: Path
    image_id: str
    is_namesake: bool  # The file has the image's stem.


class _State(Struct):
    files: dict[Path, _Loaded] = {}
    claims: dict[str, _Claim] = {}  # By image.
    homes: dict[str, list[_Claim]] = {}  # By folder: from each file that lists its images, one claim.
    splits: list[tuple[str, str]] = []  # Images, with the split that a file states. One may come twice.
    fault: str = ""  # Why the first unreadable file can't be read.
    is_large: bool = False
    doubts: dict[str, str] = {}  # By image: why its labels can't be read.
    notices: list[str] = []

    @property
    def parsed(self) -> dict[Path, SharedFile]:
        return {path: each.file for path, each in self.files.items() if isinstance(each.file, SharedFile)}


class SharedFiles(LabelFiles):
    """They are kept in memory. A changed file is read again when it is next needed."""

    def __init__(self, dataset: "Dataset", tree: ImageTree, search: LabelSearch, found: list[Path]) -> None:
        super().__init__(dataset, tree, search, found)
        self.shared = found
        self._state, self._lock = _State(), threading.RLock()
        self._is_matched = False  # Whether the entries are matched with the images that the dataset has now.
        self._last_read: dict[Path, SharedFile] = {}

    def __getstate__(self) -> tuple[Any, ...]:
        """A child process reads the files for itself."""
        return self._dataset, self._tree, self._search, self.shared

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        SharedFiles.__init__(self, *state)

    @property
    def is_large(self) -> bool:
        return self._state.is_large

    @property
    def is_outdated(self) -> bool:
        files = self._state.files
        return not self._is_matched or any(file_stamp(path) != each.stamp for path, each in files.items())

    @property
    def notices(self) -> list[str]:
        return self._current().notices

    def refresh(self) -> None:
        with self._lock:
            old = self._state.files
            stale = [path for path in self.shared if path not in old or old[path].stamp != file_stamp(path)]
            if stale or not self._is_matched:
                self._take({path: self._load(path)[0] for path in stale})

    def parsed(self) -> dict[Path, SharedFile]:
        return self._current().parsed

    def take_new_images(self) -> None:
        self._is_matched = False

    def paths(self, *, orphans: bool = False) -> Iterator[Path]:
        return iter(() if orphans else self.shared)

    def path_of(self, image: str) -> Path:
        """The file that lists the image, else the one that would take it."""
        state = self._state if self._state.files else self._current()
        claim = state.claims.get(image) or self._home_of(image)
        return claim.path if claim else self.shared[0]

    def listed_in(self, path: Path) -> set[str]:
        """The images whose labels are read from this file."""
        return {image for image, claim in self._current().claims.items() if claim.path == path}

    def homeless(self, image: str) -> Message | None:
        """Such as an image of COCO's test2017."""
        state, folder, title = self._current(image), _folder(image), self._format.title
        if image in state.claims or state.fault or not state.claims or self._home_of(image):
            return None
        none = f"No {title} file that is open" if self._dataset.chosen else f"No {title} file"
        cause = f"{none} lists an image of {folder or 'this folder'}"
        if folder in state.homes:
            cause = f"{none} lists {image}, and none is for all the images beside it"
        cure = "To label it, list it in one, or run {} with {}."
        return advice(
            f"{cause}, so there is nowhere to keep its boxes.",
            cure,
            Command("export"),
            Option("unlabelled", command="export"),
        )

    def lists(self, image: str) -> bool:
        return self._place_of(image)[1] is not None

    def stated_splits(self) -> Iterable[tuple[str, str]]:
        return self._current().splits

    def part_of(self, image: str) -> tuple[str, bytes | None]:
        return self._dataset.relative(self.path_of(image)), _part(*self._place_of(image))

    def clash(self, image: str) -> list[str]:
        return []

    def image_facts(self, image: str, file: str, size: Size) -> ImageFacts:
        parsed, image_id = self._place_of(image)
        stated_size = None if image_id is None else parsed.images[image_id].size
        return ImageFacts(self._name_for(image), size, stated_size, parsed.skeletons)

    def labelled_images(self) -> dict[str, list[str]]:
        state, images = self._current(), dict[Path, list[str]]()
        annotated = {path: set(file.annotated_images()) for path, file in state.parsed.items()}
        for image, claim in state.claims.items():
            if claim.image_id in annotated.get(claim.path, ()):
                images.setdefault(claim.path, []).append(image)
        return {self._dataset.relative(path): sorted(each) for path, each in images.items()}

    def class_names(self) -> list[str]:
        return [name for each in self._readable() for name in each.class_names()]

    def declared_skeletons(self) -> list[tuple[str, Skeleton]]:
        return [pair for each in self._readable() for pair in each.declared_skeletons()]

    def template(self) -> Labels:
        lines: list[str] = []
        for each in self._readable()[:_FEW_FILES]:
            first = map(each.labels, islice(each.annotated_images(), _TEMPLATE_IMAGES))
            lines += islice((line for labels in first for line in labels.lines), _TEMPLATE_LINES)
        empty = self._format.parse(None, Context(""))
        return self._format.parse(empty.with_lines(lines).to_bytes(), Context(""))

    def parts_in(self, file: str, content: bytes | None, images: Iterable[str]) -> dict[str, bytes | None]:
        if content is None:
            return dict.fromkeys(images)
        parsed = self._parse(self._dataset.path_of(file), content)
        return {image: _part(parsed, image_id) for image, image_id in self._ids_in(parsed, images).items()}

    def with_parts(
        self, file: str, content: bytes | None, parts: ImageParts, skeletons: Mapping[str, Skeleton] = {}
    ) -> bytes:
        parsed = self._parse(self._dataset.path_of(file), content or b"").with_skeletons(skeletons)
        return self._changed(parsed, self._ids_in(parsed, parts), parts)[0].to_bytes()

    def last_read_with(self, file: str, parts: ImageParts) -> bytes:
        parsed = self._last_read[self._dataset.path_of(file)]
        return self._changed(parsed, self._ids_in(parsed, parts), parts)[0].to_bytes()

    def only(self, parts: ImageParts) -> bytes:
        places = list(map(self._place_of, parts))
        return places[0][0].only({image_id for _, image_id in places})

    def classes_in(self, file: str, content: bytes) -> list[int | None]:
        names = self._parse(self._dataset.path_of(file), content).names_in_use()
        ids = {name: self._dataset.classes.id_of(name) if name else None for name in set(names)}
        return [ids[name] for name in names]

    def renumbered(self, file: str, content: bytes, mapping: Mapping[int, int]) -> bytes:
        return self.renamed(file, content, names_after(self._dataset.classes, mapping))

    def renamed(self, file: str, content: bytes, names: Mapping[int, str | None]) -> bytes:
        parsed = self._parse(self._dataset.path_of(file), content)
        return parsed.renamed(names, parsed.context._replace(classes=self._dataset.classes)).to_bytes()

    def update(self, path: Path, saved: ImageParts, parts: ImageParts) -> Update:
        with self._lock:  # It is read even if its stamp is the same, since those can be too coarse.
            loaded, before = self._load(path)
            self._take({path: loaded})
        places = {image: self._place_of(image) for image in parts if self.path_of(image) == path}
        ids = {image: place[1] for image, place in places.items() if _part(*place) == saved[image]}
        if not ids:
            return Update(before, before, {})
        # If yet another version has been read meanwhile, the save finds that `before` is gone, and stops.
        parsed = next(iter(places.values()))[0]
        new, new_ids = self._changed(parsed, ids, parts)
        written = {image: _part(new, image_id) for image, image_id in zip(ids, new_ids, strict=True)}
        return Update(before, new.to_bytes(), written, new)

    def note_written(self, path: Path, update: Update) -> None:
        """Takes the new version in without reading it back."""
        assert update.parsed and update.after is not None
        loaded = _Loaded(file_stamp(path), bytes_hash(update.after), update.parsed)
        with self._lock:
            self._take({path: loaded})

    @property
    def _format(self) -> SharedFormat:
        assert isinstance(self._dataset.format, SharedFormat)
        return self._dataset.format

    def _readable(self) -> list[SharedFile]:
        return list(self.parsed().values())

    def _place_of(self, image: str) -> tuple[SharedFile, str | None]:
        """The image's file, and its id there. The id is None if the file doesn't list it yet."""
        state = self._current(image)
        claim = state.claims.get(image)
        if fault := state.doubts.get(image) or (not claim and state.fault):
            raise InputError(fault)
        parsed = state.files[self.path_of(image)].file
        assert isinstance(parsed, SharedFile)
        return parsed, claim.image_id if claim else None

    def _home_of(self, image: str) -> _Claim | None:
        """A claim of the file that takes an unlisted image: its folder's only one, or that of train."""
        homes = self._state.homes.get(_folder(image), [])
        homes = [each for each in homes if len(homes) == 1 or split_of_file(each.path) == "train"]
        # A file that is named after its image is for no other.
        return homes[0] if len(homes) == 1 and not homes[0].is_namesake else None

    def _name_for(self, image: str) -> str:
        """As its file names the image. A new name has as many folders as those of the images beside it."""
        claim = self._state.claims.get(image)
        entry = self._last_read[claim.path].images.get(claim.image_id) if claim else None
        if entry and entry.name:
            return entry.name
        home = self._home_of(image)
        return "/".join(image.split("/")[-(home.score.literal_folders + 1 if home else 1) :])

    def _ids_in(self, parsed: SharedFile, images: Iterable[str]) -> dict[str, str | None]:
        """The images' ids in this version, found by name, since another program may renumber them."""
        by_name = {entry.name: key for key, entry in parsed.images.items()}
        ids = {image: by_name.get(self._name_for(image)) for image in images}
        # An image that isn't listed now may be there under another form of its name, such as its stem.
        if unlisted := [
            image for image, key in ids.items() if key is None and image not in self._state.claims
        ]:
            path = parsed.context.path or self._tree.root
            stated_in = StatedIn(path, split_of_file(path))
            names = NamesByImage(
                filter(None, by_name), lambda _: self._dataset.index_images(whole=True), stated_in
            )
            for image in unlisted:
                with suppress(InputError):
                    ids[image] = by_name.get(names.name_of(image) or "")
        return ids

    def _changed(
        self, parsed: SharedFile, ids: Mapping[str, str | None], parts: ImageParts
    ) -> tuple[SharedFile, list[str]]:
        file, facts = parsed.context.file, self._dataset.image_facts
        new_parts = [Part(image_id, parts[image], facts(image, file)) for image, image_id in ids.items()]
        return parsed.with_parts(new_parts, list(self._last_read.values()))

    def _parse(self, path: Path, content: bytes) -> SharedFile:
        """The loaded version isn't parsed again."""
        known = self._state.files.get(path)
        if known and isinstance(known.file, SharedFile) and known.key == bytes_hash(content):
            return known.file
        style = self._dataset.style
        return self._format.open(content, Context(self._shown(path), style.codec, style=style, path=path))

    def _current(self, image: str | None = None) -> _State:
        """Of many files, only the image's is checked for a change."""
        if not (threading.get_ident() == self.gui_thread and self.is_large):
            files = self._state.files
            paths = files if len(files) <= _FEW_FILES else [self.path_of(image)] if image else []
            if not self._is_matched or any(file_stamp(path) != files[path].stamp for path in paths):
                self.refresh()
        return self._state

    def _load(self, path: Path) -> tuple[_Loaded, bytes | None]:
        stamp, content = file_stamp(path), None
        try:
            content = self._format.read_bytes(path)
            if content is None:
                raise InputError(f"{self._shown(path)} has gone. Bring it back.")
            return _Loaded(stamp, bytes_hash(content), self._parse(path, content)), content
        except InputError as error:
            return _Loaded(stamp, None, str(error)), content

    def _take(self, changed: dict[Path, _Loaded]) -> None:
        old = self._state
        files = old.files | changed
        for path, (_, _, parsed) in changed.items():
            if isinstance(parsed, SharedFile):
                parsed.follow_renames(self._last_read.get(path, parsed))
                self._last_read[path] = parsed
        if not self._is_matched or any(
            _listed(old.files[path]) != _listed(each) for path, each in changed.items()
        ):
            self._state, self._is_matched = self._matched(files), True
        else:
            self._state = structs.replace(old, files=files, is_large=_is_large(files))

    def _matched(self, files: dict[Path, _Loaded]) -> _State:
        state = _State(files, is_large=_is_large(files))
        index = ImageIndex(self._tree.root, self._search.tree.images())
        for path, (_, _, parsed) in files.items():
            if isinstance(parsed, str):  # Its images stay its own, so that they say why they are locked.
                own = {image: claim for image, claim in self._state.claims.items() if claim.path == path}
                state.claims |= own
                state.doubts |= dict.fromkeys(own, parsed)
                state.fault = state.fault or parsed
            else:
                self._match_file(state, path, parsed, index)
        for (folder, _), claim in {
            (_folder(image), each.path): each for image, each in state.claims.items()
        }.items():
            state.homes.setdefault(folder, []).append(claim)
        lists = {tuple(each.listed_names.items()): each.context.file for each in state.parsed.values()}
        if len(rivals := [file for names, file in lists.items() if names]) > 1:
            text = f"{listed(rivals, 3)} have different lists of classes, so some boxes get the wrong name."
            state.notices.append(f"{text} Open each by itself.")
        if (more := len(state.notices) - _FEW_FILES) > 1:
            state.notices[_FEW_FILES:] = [f"There are {more:,} more such notices."]
        return state

    def _match_file(self, state: _State, path: Path, parsed: SharedFile, index: ImageIndex) -> None:
        shown, of_file, own_stem = parsed.context.file, split_of_file(path), loose_stem(path.stem)
        splits = {
            key: split_in(entry.split) or of_file if entry.split else of_file
            for key, entry in parsed.images.items()
        }
        found = {
            key: index.best_matches(entry.name or "", StatedIn(path, splits[key]))
            for key, entry in parsed.images.items()
        }
        is_copy = _mostly_claimed(found.values(), state.claims)
        absent, converted, twice = list[str](), list[str](), dict[str, Path]()
        for key, matches in found.items():
            name, doubt = parsed.images[key].name, ""
            if not matches:
                absent.append(name or "one with no file_name")
            elif len(matches) > 1:
                images = listed([match.image for match in matches], 3)
                doubt = f"{shown} lists {name}, which could be {images}. Give the name its folder."
            elif not matches[0].score.same_suffix:
                converted.append(f"{name} → {matches[0].image}")
            for image, score in matches:
                is_namesake = loose_stem(stem(image.rpartition("/")[2])) == own_stem
                old = state.claims.get(image)
                if old and old.path == path and old.score == score:
                    state.doubts[image] = f"{image} is listed twice, in {shown}. Remove one of the entries."
                elif not old or (old.score.by_name < score.by_name if is_copy else old.score < score):
                    state.claims[image] = _Claim(score, path, key, is_namesake)
                    state.doubts.pop(image, None)
                    state.doubts |= {image: doubt} if doubt else {}
                elif old.path != path and (is_copy or old.path.parent == path.parent):
                    twice[image] = old.path
                else:  # It means an absent namesake, in another folder.
                    absent.append(name or "")
                    continue
                if (split := splits[key] or split_of_name(name or "", image)) and not doubt:
                    state.splits.append((image, split))
        if twice:
            text = f"{shown} labels the same images, and is not used."
            if len(twice) + len(absent) < len(found):
                others = listed(list(dict.fromkeys(map(self._shown, twice.values()))), 3)
                text = f"{shown} is not used for {counted(len(twice), 'image')} that {others} labels too."
            state.notices.append(advice(text, "To review it, give it as {}.", Option("hbb_dir")))
        state.notices += [] if is_copy else parsed.notices
        if converted:
            text = f"{shown} lists {counted(len(converted), 'image')} with another suffix"
            state.notices.append(f"{text}: {listed(converted, 3)}.")
        if absent and not is_copy:
            text = f"{shown} lists {counted(len(absent), 'image')} that can't be found"
            state.notices.append(f"{text}: {listed(absent, 3)}. Their annotations stay as they are.")
            state.notices += filter(None, [index.lost_zeros(absent)])

    def _shown(self, path: Path) -> str:
        return shown_from(self._tree.root, path)


def _mostly_claimed(found: Iterable[list[Match]], claims: Mapping[str, _Claim]) -> bool:
    """Whether earlier files name most of a file's images as well as it does, wherever the files lie."""
    best = [matches[0] for matches in found if matches]
    taken = [
        each
        for each in best
        if each.image in claims and claims[each.image].score.by_name >= each.score.by_name
    ]
    return 2 * len(taken) > len(best)


def _is_large(files: Mapping[Path, _Loaded]) -> bool:
    return sum(each.stamp[0] for each in files.values() if each.stamp) > LARGE_BYTES


def _part(parsed: SharedFile, image_id: str | None) -> bytes | None:
    return parsed.part(image_id) if image_id is not None and image_id in parsed.images else None


def _folder(image: str) -> str:
    return image.rpartition("/")[0]


def _listed(loaded: _Loaded) -> object:
    return loaded.file if isinstance(loaded.file, str) else loaded.file.images
