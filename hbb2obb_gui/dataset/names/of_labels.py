"""Class ids for the formats whose files name their classes."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from hbb2obb_gui.dataset.labels.classes import class_name
from hbb2obb_gui.dataset.names.choice import ClassNames


def with_names(names: ClassNames, found: Iterable[str], earlier: Mapping[int, str]) -> ClassNames:
    """Give ids to the names `found` in label files: the names file's, else `earlier` ones, else new."""
    names_found = dict.fromkeys(map(class_name, found))
    listed = set(map(class_name, names.by_id.values()))
    wanted = {
        key: name for key, name in earlier.items() if not names.by_id or class_name(name) in names_found
    }
    by_id = {key: name for key, name in wanted.items() if class_name(name) not in listed} | names.by_id
    known = set(map(class_name, by_id.values()))
    new, last = [name for name in names_found if name not in known], max([-1, *by_id, *earlier])
    are_ids = all(name.isdecimal() and len(name) < 5 and int(name) not in by_id for name in new)
    ids = list(map(int, new)) if are_ids else []
    by_id |= zip(ids, new, strict=True) if len(set(ids)) == len(new) else enumerate(new, last + 1)
    return replace(
        names, by_id=dict(sorted(by_id.items())), unlisted=frozenset(by_id.keys() - names.by_id.keys())
    )
