"""Class ids for the formats whose files name their classes."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from hbb2obb_gui.dataset.labels.named import class_name
from hbb2obb_gui.dataset.names.choice import ClassNames


def with_names(names: ClassNames, found: Iterable[str], earlier: Mapping[int, str]) -> ClassNames:
    """A names file gives the first ids. Without one, the `earlier` ids hold. The other names follow."""
    by_id = dict(names.by_id or earlier)
    new = [
        name for name in dict.fromkeys(map(class_name, found)) if name not in map(class_name, by_id.values())
    ]
    for name in new:
        is_own_id = (
            name.isdecimal() and len(name) < 5 and int(name) not in by_id and all(map(str.isdecimal, new))
        )
        by_id[int(name) if is_own_id else max(by_id, default=-1) + 1] = name
    return replace(
        names, by_id=dict(sorted(by_id.items())), unlisted=frozenset(by_id.keys() - names.by_id.keys())
    )
