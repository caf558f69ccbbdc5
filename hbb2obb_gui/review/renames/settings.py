"""The store's settings that hold a path or a label set's name, as they are after a rename."""

import time
from collections.abc import Callable, Mapping

from hbb2obb_gui.dataset.dataset import USUAL_LABELS
from hbb2obb_gui.store import Store
from hbb2obb_gui.store import settings as stored
from hbb2obb_gui.store.ids import id_at


def renamed_settings(
    store: Store,
    new_names: Mapping[str, str],
    new_file: Callable[[str], str],
    new_image: Callable[[str], str],
) -> dict[str, object]:
    """`new_names` has the label sets' new names, by the old."""

    def renamed(by_label_set: Mapping[str, object]) -> dict[str, object]:
        staying = {name: each for name, each in by_label_set.items() if name not in new_names}
        return staying | {new: by_label_set[old] for old, new in new_names.items() if old in by_label_set}

    oriented, class_ids = {}, dict[str, object]()
    for folder, source in stored.ORIENTED_FROM.get(store).items():
        source = new_names.get(source or USUAL_LABELS, source)
        oriented[new_file(folder)] = "" if source == USUAL_LABELS else source
    for slot, ids in stored.CLASS_IDS.get(store).items():
        label_set, _, has_names_file = slot.rpartition(":")
        class_ids.setdefault(f"{new_names.get(label_set, label_set)}:{has_names_file}", ids)
    readings = {
        label_set: stored.Readings(
            files={file and new_file(file): each for file, each in own["files"].items()},
            images={new_image(image): each for image, each in own["images"].items()},
        )
        for label_set, own in stored.READINGS.get(store).items()
    }
    renames, last = stored.RENAMED_LABEL_SETS.get(store), stored.LAST_OPENED.get(store)
    if new_names:
        renames.append((id_at(time.time_ns() // 1000, ""), dict(new_names)))
    values: dict[str, object] = {
        stored.ORIENTED_FROM.name: oriented,
        stored.CLASS_IDS.name: class_ids,
        stored.READINGS.name: renamed(readings),
        stored.COLUMNS.name: renamed(stored.COLUMNS.get(store)),
        stored.NAMES_OF_DECISIONS.name: renamed(stored.NAMES_OF_DECISIONS.get(store)),
        stored.RENAMED_LABEL_SETS.name: renames,
        stored.LAST_OPENED.name: new_names.get(last, last),
    }
    paths = (stored.HBB_DIR, new_file), (stored.MAP_PATH, new_file), (stored.POSITION, new_image)
    return values | {setting.name: new(path) for setting, new in paths if (path := setting.get(store))}
