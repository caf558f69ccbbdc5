"""Join datasets whose class lists differ."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Message, Option, Place, advice, joined, remedy
from hbb2obb_gui.core.progress import SILENT, Progress
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.folders import fold, is_text
from hbb2obb_gui.dataset.formats.base import WriteOptions
from hbb2obb_gui.dataset.formats.collection import Collection, LabelledImage, Notes, stem_key
from hbb2obb_gui.dataset.formats.registry import YOLO
from hbb2obb_gui.dataset.labels.classes import build_class_index_mapping, map_class_ids, merge_class_lists
from hbb2obb_gui.dataset.text import one_line
from hbb2obb_gui.tasks.exchange.reading import inner_name, read_items, without_empty_boxes
from hbb2obb_gui.tasks.exchange.selection import (
    USUAL_SELECTION,
    TrainingSelection,
    prepared,
    wanted_items,
    with_joined_skeletons,
)
from hbb2obb_gui.tasks.exchange.staging import Summary, as_lines, check_out, staged


@dataclass(frozen=True)
class MergePlan:
    """A merge that has passed every check of its inputs. Nothing is written until `write`."""

    collection: Collection
    outcome: Summary
    inputs: list[Path]

    def write(self, out: Path, progress: Progress = SILENT) -> Summary:
        check_out(out, self.inputs)
        with staged(out) as folder:
            YOLO.write(self.collection, folder, WriteOptions(), progress)
        return self.outcome


def plan_merge(
    datasets: Sequence[Dataset],
    rename: Mapping[str, str] | None = None,
    prefix: bool = False,
    progress: Progress = SILENT,
    keep_order: bool = False,
    selection: TrainingSelection = USUAL_SELECTION,
) -> MergePlan:
    if not datasets:
        raise InputError("There is nothing to merge. Name the datasets.")
    notes, titles = Notes(), _titles(datasets)
    renamed = _renamed_classes(datasets, rename or {})
    names = merge_class_lists(by_id.values() for by_id in renamed)
    lists = [list(by_id.values()) for by_id in renamed]
    if keep_order:  # A gap among the first one's ids is kept open, under its number.
        first = (renamed[0].get(each, str(each)) for each in range(max(renamed[0], default=-1) + 1))
        names = list(dict.fromkeys(chain(first, *lists)))
    elif names != lists[0] and lists.count(lists[0]) == len(lists):
        notes.say(
            advice(
                "All datasets have the same classes, which get new ids here.",
                "To keep theirs, use {}.",
                Option("keep_order", command="merge"),
            )
        )
    for dataset, title in zip(datasets, titles, strict=True):
        if dataset.decided_images:
            notes.say(
                f"The decisions, flags and notes on {counted(dataset.decided_images, 'image')} of "
                f"{title} stay behind. To share a review among annotators, use split and collect."
            )
    _note_lookalikes(names, notes)
    mappings = []
    for by_id in renamed:
        positions = build_class_index_mapping(list(by_id.values()), names)
        mappings.append(dict(zip(by_id, positions.values(), strict=True)))
    groups = [_read(*each, notes, progress) for each in zip(datasets, titles, mappings, strict=True)]
    groups = [wanted_items(items, selection, notes) for items in groups]  # The others' names may clash.
    if prefix:
        groups = [
            [_prefixed(item, title) for item in items] for items, title in zip(groups, titles, strict=True)
        ]
    else:
        _check_clashes(groups)
    items = [item for group in groups for item in group]
    if not items:
        raise InputError(joined("\n", ["The datasets have no image to merge.", *notes.lines()]))
    collection = prepared(with_joined_skeletons(Collection(names, items, notes)), YOLO, selection, progress)
    table = _mapping_table(collection, datasets, titles, mappings)
    return MergePlan(collection, Summary(collection.summary(), notes.lines(), table), folders_of(datasets))


def folders_of(datasets: Iterable[Dataset]) -> list[Path]:
    return [folder for dataset in datasets for folder in (dataset.root, dataset.label_folder)]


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


def _note_lookalikes(names: list[str], notes: Notes) -> None:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(re.sub(r"[\s_-]+", "", fold(name)), []).append(name)
    for *others, last in groups.values():
        if others:
            renames = [Option("rename", f"{name.strip()}={last.strip()}", "merge") for name in others]
            quoted = f"{', '.join(map(repr, others))} and {last!r}"
            text = f"{quoted} differ only in case or spaces, and stay separate classes. To join them:"
            notes.say(advice(text, " ".join("{}" for _ in renames), *renames))


def _read(
    dataset: Dataset, title: str, mapping: dict[int, int], notes: Notes, progress: Progress
) -> list[LabelledImage]:
    items, unknown = [], []
    for item, labels in read_items(dataset, notes, progress, title):
        ids = zip_longest(labels.box_lines.tolist(), item.boxes.classes.tolist())
        if unnamed := [(line, class_id) for line, class_id in ids if class_id not in mapping]:
            assert item.image
            file = str(dataset.label_path(dataset.relative(item.image)))
            unknown += [
                Message(f"class {class_id}", Place(file, line + 1 if is_text(file) else None))
                for line, class_id in unnamed
            ]
        else:
            boxes = item.boxes.with_classes(map_class_ids(item.boxes.classes, mapping))
            items.append(without_empty_boxes(replace(item, boxes=boxes), notes))
    if unknown and dataset.names.path:
        fault = f"{dataset.names.path} has no name for these class ids:"
        raise InputError(f"{fault}{as_lines(unknown)}\nAdd the names there, or mend the lines.")
    if unknown:
        fault = f"Classes are merged by name, and {dataset.root} has no names for its class ids:"
        cure = remedy(
            "Give it a classes.txt with one name a line, or name its file with {}.", Option("map_path")
        )
        raise InputError(f"{fault}{as_lines(unknown, 3)}\n", cure)
    return items


def _prefixed(item: LabelledImage, title: str) -> LabelledImage:
    return replace(item, name=item.name.parent / inner_name([f"{title}_{item.name.name}"], ""))


def _check_clashes(groups: list[list[LabelledImage]]) -> None:
    """One dataset's train/0.jpg and val/0.jpg are no clash. In two datasets they may well be one picture."""
    namesakes: dict[str, list[tuple[int, LabelledImage]]] = {}
    for index, items in enumerate(groups):
        for item in items:
            namesakes.setdefault(stem_key(item.name), []).append((index, item))
    clashes = [
        " and ".join(str(item.image) for _, item in group)
        for group in namesakes.values()
        if len({index for index, _ in group}) > 1 or len({item.split for _, item in group}) < len(group)
    ]
    if clashes:
        cure = remedy(
            "Rename them, or use {} to start every name with its dataset's.",
            Option("prefix", command="merge"),
        )
        raise InputError(f"These images have the same name or stem:{as_lines(clashes)}\n", cure)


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
