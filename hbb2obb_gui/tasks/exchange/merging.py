"""Join datasets whose class lists differ."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Option, advice, joined, remedy
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.folders import bare_name, fold
from hbb2obb_gui.dataset.formats.collection import Collection, LabelledImage, Notes, stem_key
from hbb2obb_gui.dataset.formats.registry import YOLO
from hbb2obb_gui.dataset.labels.classes import map_class_ids, merge_class_lists
from hbb2obb_gui.dataset.text import one_line
from hbb2obb_gui.tasks.exchange.exporting import folders_of, inner_name, read_items
from hbb2obb_gui.tasks.exchange.staging import as_lines
from hbb2obb_gui.tasks.exchange.writing import NewDataset
from hbb2obb_gui.tasks.options import MergeOptions


def plan_merge(
    datasets: Sequence[Dataset], renames: Mapping[str, str], options: MergeOptions, progress: Progress
) -> NewDataset:
    if not datasets:
        raise InputError("There is nothing to merge. Name the datasets.")
    notes, titles = Notes(), _titles(datasets)
    renamed = _renamed_classes(datasets, renames)
    names = _merged_classes(renamed, options.keep_order, notes)
    new_ids = {name: class_id for class_id, name in enumerate(names)}
    mappings = [{old: new_ids[name] for old, name in by_id.items()} for by_id in renamed]
    items = []
    for dataset, title, mapping in zip(datasets, titles, mappings, strict=True):
        if dataset.decided_images:
            notes.say(
                f"The decisions, flags and notes on {counted(dataset.decided_images, 'image')} of "
                f"{title} stay behind. To share a review among annotators, use split and collect."
            )
        own = _items_of(dataset, notes, progress, title)
        _check_class_ids(dataset, own)
        for item in own:
            boxes = item.boxes.with_classes(map_class_ids(item.boxes.classes, mapping))
            items.append(replace(item, boxes=boxes))
    if options.prefix:
        items = list(map(_prefixed, items))
    else:
        _check_clashes(item for item in items if item.labelled or options.unlabelled)
    new = NewDataset(Collection(names, items, notes), YOLO, options, progress)
    new.table, new.inputs = _mapping_table(new.collection, datasets, titles, mappings), folders_of(datasets)
    return new


def _items_of(dataset: Dataset, notes: Notes, progress: Progress, title: str) -> list[LabelledImage]:
    try:
        return read_items(dataset, notes, progress, title)
    except InputError as error:
        if not any(each.name == "columns" for each in error.message.controls):
            raise
        how = f"A merge has no such option: give it once when you review {dataset.root}, which remembers it."
        raise InputError(joined(" ", [error.message, how])) from error


def parse_renames(entries: Iterable[str]) -> dict[str, str]:
    renames: dict[str, str] = {}
    for entry in entries:
        old, _, new = (part.strip() for part in entry.partition("="))
        if not old or not new:
            raise InputError(f"The rename {entry!r} must be OLD=NEW, as in Car=car.")
        if renames.setdefault(old, new) != new:
            raise InputError(f"{old!r} is renamed twice, to {renames[old]!r} and {new!r}. Keep one.")
    return renames


def _titles(datasets: Sequence[Dataset]) -> list[str]:
    """Folder names, numbered where two are the same."""
    names = [dataset.root.name or "root" for dataset in datasets]
    counts = Counter(map(fold, names))
    return [name if counts[fold(name)] == 1 else f"{name}-{index}" for index, name in enumerate(names, 1)]


def _renamed_classes(datasets: Sequence[Dataset], rename: Mapping[str, str]) -> list[dict[int, str]]:
    """A name in a YAML file may have spaces around it, which a typed rename doesn't."""
    known = merge_class_lists(dataset.names.by_id.values() for dataset in datasets)
    for old, new in rename.items():
        if old not in known and old not in map(str.strip, known):
            raise InputError(
                f"No class is called {old!r}, so it can't be renamed. The classes are:{as_lines(known)}"
            )
        if not new.strip() or new != one_line(new):
            raise InputError(f"{old!r} can't be renamed to {new!r}: give it one line of text.")
    return [
        {index: rename.get(name) or rename.get(name.strip()) or name for index, name in by_id.items()}
        for by_id in (dataset.names.by_id for dataset in datasets)
    ]


def _merged_classes(renamed: list[dict[int, str]], keep_order: bool, notes: Notes) -> list[str]:
    lists = [list(by_id.values()) for by_id in renamed]
    names = merge_class_lists(lists)
    if keep_order:  # A gap among the first one's ids is kept open, under its number.
        first = (renamed[0].get(each, str(each)) for each in range(max(renamed[0], default=-1) + 1))
        names = list(dict.fromkeys(chain(first, *lists)))
    elif names != lists[0] and lists.count(lists[0]) == len(lists):
        text = "All datasets have the same classes, which get new ids here."
        notes.say(advice(text, "To keep theirs, use {}.", Option("keep_order", command="merge")))
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(bare_name(name), []).append(name)
    for *others, last in groups.values():
        if others:
            renames = [Option("rename", f"{name.strip()}={last.strip()}", "merge") for name in others]
            quoted = f"{', '.join(map(repr, others))} and {last!r}"
            text = f"{quoted} differ only in case or spaces, and stay separate classes. To join them:"
            notes.say(advice(text, " ".join("{}" for _ in renames), *renames))
    return names


def _check_class_ids(dataset: Dataset, items: list[LabelledImage]) -> None:
    """Refuse ids that have no name. Only YOLO files can hold any."""
    names, unknown = dataset.names.by_id, []
    for item in items:
        if item.image and not names.keys() >= set(item.boxes.classes.tolist()):
            image = dataset.relative(item.image)
            for line, class_id in enumerate(dataset.read_labels(image).line_classes(), start=1):
                if class_id is not None and class_id not in names:
                    unknown.append(f"{dataset.label_path(image)}, line {line}: class {class_id}")
    if unknown and dataset.names.path:
        fault = f"{dataset.names.path} has no name for these class ids:"
        raise InputError(f"{fault}{as_lines(unknown)}\nAdd the names there, or mend the lines.")
    if unknown:
        fault = f"Classes are merged by name, and {dataset.root} has no names for its class ids:"
        how = remedy(
            "Give it a classes.txt with one name a line, or name its file with {}.", Option("map_path")
        )
        raise InputError(f"{fault}{as_lines(unknown, 3)}\n", how)


def _prefixed(item: LabelledImage) -> LabelledImage:
    return replace(item, name=item.name.parent / inner_name([f"{item.source}_{item.name.name}"], ""))


def _check_clashes(items: Iterable[LabelledImage]) -> None:
    """One dataset's train/0.jpg and val/0.jpg are no clash. In two datasets they may well be one picture."""
    namesakes: dict[str, list[LabelledImage]] = {}
    for item in items:
        namesakes.setdefault(stem_key(item.name), []).append(item)
    clashes = [
        " and ".join(str(item.image) for item in group)
        for group in namesakes.values()
        if len({item.source for item in group}) > 1 or len({item.split for item in group}) < len(group)
    ]
    if clashes:
        how = remedy(
            "Rename them, or use {} to start every name with its dataset's.",
            Option("prefix", command="merge"),
        )
        raise InputError(f"These images have the same name or stem:{as_lines(clashes)}\n", how)


def _mapping_table(
    collection: Collection, datasets: Sequence[Dataset], titles: list[str], mappings: list[dict[int, int]]
) -> list[list[str]]:
    """A row for each merged class, with its old ids in each dataset."""
    counts = collection.class_counts()
    columns = []
    for dataset, mapping in zip(datasets, mappings, strict=True):
        cells: list[list[str]] = [[] for _ in collection.names]
        for old, new in mapping.items():
            was = dataset.names.by_id[old]
            cells[new].append(f"{old} → {new}" if was == collection.names[new] else f"{old} ({was}) → {new}")
        columns.append([", ".join(cell) or "–" for cell in cells])
    rows = enumerate(zip(collection.names, *columns, strict=True))
    body = [[str(index), name, f"{counts[index]:,}", *olds] for index, (name, *olds) in rows]
    return [["id", "class", "boxes", *titles], *body]
