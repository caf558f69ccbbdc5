"""Files that say which images are in a split: lists of names in any usual form, and darknet's `obj.data`."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.discovery.roots import IMAGE_FOLDERS, SPLITS, split_in, split_named, split_of_folder
from hbb2obb_gui.dataset.folders import Folders, fold, some_entries, stem
from hbb2obb_gui.dataset.image_index import ImageIndex, Match, StatedIn
from hbb2obb_gui.dataset.images import IMAGE_SUFFIXES
from hbb2obb_gui.dataset.names.choice import YAML_SUFFIXES, yaml_settings
from hbb2obb_gui.dataset.text import MAX_LABEL_BYTES, MEGABYTE, decode, head_and_tail, path_parts, read_bytes

_SUFFIXES = (".txt", ".list", ".lst", ".part", ".csv", ".tsv", ".json", *YAML_SUFFIXES)
_MAY_BE_LIST = re.compile(r"train|val|test|split|^dev\.|h[oe]ldout|\.[ct]sv$", re.IGNORECASE)
_IS_A_LOG = re.compile("result|predict|submission|error|fail|wrong|missing|metric|notes", re.IGNORECASE)
_SPLIT_COLUMN = re.compile(
    rb'(.*\n){0,4}(.*[,;\t])?[ "]*(split|subset|set|partition)[ "]*[,;\t\r\n]', re.IGNORECASE
)
_HOLDS_LISTS = re.compile(r"(\w+_)?(splits?|lists?)|(image_?)?sets|annotations?|labels?|meta(data)?|data|cfg")
_IMAGE_SETS = ("Main", "Segmentation", "Layout")  # By precedence. Each has splits of its own.
_MOST_LISTS = 100  # In one folder.
_PATH = re.compile(
    rf"[^\s,;\t\"][^,;\t\"]{{0,500}}?({'|'.join(map(re.escape, IMAGE_SUFFIXES))})(?![\w.])", re.IGNORECASE
)
# A name may have spaces, so one ends it only before a last split or before whole numbers.
_SEPARATOR = re.compile(rf"[,;\t]| +(?=(?:{'|'.join(SPLITS)})$|-?[01]$|-?\d+(?: +-?\d+)+$)")
_BOX_ROW = re.compile(r"\s*\d+(?:\s+[-\d.e]+){4}")
_LABEL_SUFFIX = re.compile(r"\.(xml|json)$", re.IGNORECASE)
_DARKNET_SETTING = re.compile(r"(?<![^\r\n])[ \t]*(\w+)[ \t]*=[ \t]*([^\r\n]*\S)")
_NAME_HEADING = re.compile(r"(image|img|file|frame)[ _]?(id|name|path)?|f?name|stem", re.IGNORECASE)
_MOST_ZEROS = 12


def lists_for(home: Path, folders: Folders, codec: str | None) -> dict[Path, str | None]:
    """The files that may list the images under `home`, each with its split, unless its entries say."""
    listing = folders[home]
    places = [home / name for name in listing.folders if _HOLDS_LISTS.fullmatch(fold(name))]
    if sets := folders.child(home, "ImageSets"):  # `Unlabelled` is our own export's.
        first = next(filter(None, (folders.child(sets, name) for name in _IMAGE_SETS)), None)
        places += filter(None, (first, folders.child(sets, "Unlabelled")))
    own = [name for name in _candidates(listing.others) if not listing.images_called(stem(name))]
    lists = _best_named(home, own)
    for folder in places:
        names = some_entries(folder)
        if not any(fold(name).endswith(IMAGE_SUFFIXES) or fold(name) in IMAGE_FOLDERS for name in names):
            lists |= _best_named(folder, _candidates(names))
    return lists | _darknet_lists_in(home, folders, codec)


def darknet_lists(file: Path, codec: str | None) -> dict[Path, str]:
    """Its paths start in the folder from which darknet was run, which is at or above the file's own."""
    lists: dict[Path, str] = {}
    with contextlib.suppress(InputError):
        for key, value in _DARKNET_SETTING.findall(_text(file, MEGABYTE, codec)):
            parts = path_parts(value)
            tails = (file.parent.joinpath(*parts[start:]) for start in range(len(parts)))
            near = [*tails, file.parent.parent.joinpath(*parts[-2:]), file.parent.parent / parts[-1]]
            if key in SPLITS and (found := next(filter(Path.is_file, near), None)):
                lists.setdefault(found, SPLITS[key])
    return lists


def listed_images(
    file: Path, split: str | None, codec: str | None, index: ImageIndex
) -> Iterator[tuple[str, list[Match]]]:
    """Each entry's split, and the images that it may mean. A file that can't be read lists none."""
    with contextlib.suppress(InputError, ValueError, RecursionError):
        for its_split, *names in _entries(file, split, codec):
            if not split and names[-1].isdecimal():  # A spreadsheet, or JSON's numbers, drop the zeros.
                names += ["0" * zeros + names[-1] for zeros in range(1, _MOST_ZEROS)]
            matches = (index.best_matches(name, StatedIn(file, its_split)) for name in names)
            yield its_split, next(filter(None, matches), [])


def _darknet_lists_in(home: Path, folders: Folders, codec: str | None) -> dict[Path, str]:
    """Darknet comes with such files for other datasets, so the one that names the most lists here counts."""
    places = [home, home / "cfg", home.parent / "cfg"]
    files = (place / name for place in places for name in folders.glance(place).ending_in(".data"))
    named = (darknet_lists(file, codec) for file in files)
    return max((each for each in named if all(home in path.parents for path in each)), key=len, default={})


def _entries(file: Path, split: str | None, codec: str | None) -> Iterable[tuple[str, ...]]:
    """Each is a split, and then the ways to read the image's name, the likeliest first."""
    if file.suffix.lower() in YAML_SUFFIXES:
        settings = yaml_settings(file, codec, SPLITS)
        lists = {key: each for key, each in settings.items() if isinstance(each, list)}
        return [(SPLITS[key], name) for key, each in lists.items() for name in each if isinstance(name, str)]
    if file.suffix.lower() == ".json":
        content = read_bytes(file, MAX_LABEL_BYTES, "a list of images") or b""
        return _in_json(json.loads(content), split, is_list=True)
    lines = _text(file, 4 * MAX_LABEL_BYTES, codec).splitlines()
    if lines and lines[0].startswith(","):  # pandas numbers the rows, in a column with no heading.
        lines = [line.partition(",")[2] for line in lines]
    headings = (each for line in lines[:5] for each in enumerate(_fields(line.strip())))  # Under any title.
    column = next((at for at, heading in headings if _NAME_HEADING.fullmatch(heading)), 0)
    return dict.fromkeys(filter(None, (_in_row(line.strip(), split, column) for line in lines)))


def _text(file: Path, limit: int, codec: str | None) -> str:
    return decode(read_bytes(file, limit, "a list of images") or b"", str(file), codec)[0]


def _candidates(names: list[str]) -> list[str]:
    names = [name for name in names if name.lower().endswith(_SUFFIXES) and _MAY_BE_LIST.search(name)]
    return [name for name in names if not _IS_A_LOG.search(name)]


def _best_named(folder: Path, names: list[str]) -> dict[Path, str | None]:
    """Beside `val.txt`, `val_old.txt` and VOC's `cat_val.txt` don't count."""
    plain = {split_of_folder(stem(name)) for name in names}
    lists = {
        folder / name: split
        for name in sorted(names, key=len)[:_MOST_LISTS]
        if (split := split_in(stem(name)))
        or "split" in fold(name)
        or _SPLIT_COLUMN.match(head_and_tail(folder / name))
    }
    return {
        path: split
        for path, split in lists.items()
        if split in (None, "train") or split not in plain or split_of_folder(path.stem)
    }


def _fields(line: str) -> list[str]:
    return [field.strip(' "') for field in _SEPARATOR.split(line)]


def _in_row(line: str, split: str | None, column: int) -> tuple[str, ...]:
    """A name, perhaps among other fields. One of those may be the split, if the file's name gives none."""
    fields = _fields(line)
    split = split or next(filter(None, map(split_named, fields)), None)
    if split and (path := _PATH.search(line)):
        return split, path[0], line[: path.end()].strip('"')  # The name may have a comma.
    if split and column < len(fields) and fields[column] and not _BOX_ROW.match(line):
        return split, line, _LABEL_SUFFIX.sub("", fields[column])  # In `frame 1`, the 1 is no field.
    return ()


def _in_json(value: object, split: str | None, *, is_list: bool) -> Iterator[tuple[str, str]]:
    """In a plain list every value is a name. Elsewhere only those that end like an image's are."""
    if isinstance(value, dict):
        split = split_named(str(value.get("split") or value.get("subset"))) or split
        for key, each in value.items():
            its_split = split_named(each) if is_list and not split and isinstance(each, str) else None
            if its_split:  # As {"a.jpg": "val"}.
                yield its_split, key
            elif key != "annotations":  # COCO's are millions of numbers.
                yield from _in_json(each, split_named(key) or split, is_list=bool(split_named(key)))
    elif isinstance(value, list):
        for each in value:
            yield from _in_json(each, split, is_list=is_list)
    elif split and (is_list or str(value).lower().endswith(IMAGE_SUFFIXES)):
        yield split, str(value)
