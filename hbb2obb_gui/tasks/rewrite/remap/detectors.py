"""Keep the detections in step with a remap, so that they never propose a class by its old id."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.progress import SILENT
from hbb2obb_gui.findings.class_match import match_classes
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.review.sources import make_source
from hbb2obb_gui.store.renumberings import chained
from hbb2obb_gui.store.settings import CLASS_MAPS, MATCHED_BY_ID
from hbb2obb_gui.tasks.rewrite.remap.following import Following

NOTHING_KEPT = {-1: -1}  # An empty class map would mean matching by name, or by id, again.


class SourceClasses(NamedTuple):
    names: Mapping[int, str]
    kept: Collection[int] | None
    class_map: Mapping[int, int] | None = None  # As `Source.class_map`.


def source_classes(review: Review) -> SourceClasses | None:
    """The classes of the dataset's source of detections. None where it has none, or that can't be opened."""
    if source := review.comparer.source:
        return SourceClasses(source.names, source.kept_classes, source.class_map)
    if _was_matched_by_id(review) is None and not review.settings.learned:
        return None
    source = make_source(review.settings, review.dataset, review.store, SILENT, interactive=False)
    try:
        source.prepare(allow_download=False)
        return SourceClasses(source.names, source.kept_classes, source.class_map)
    except (ReviewError, OSError):
        return None
    finally:
        source.close()


def remapped_class_maps(
    review: Review,
    source: SourceClasses | None,
    mapping: Mapping[int, int],
    names: Mapping[int, str],
    following: Following,
) -> tuple[dict[str, dict[int, int]], list[str]]:
    """Each source's class map once the dataset has these `names`, and what to warn of."""
    maps = {
        key: chained(stored, mapping) or NOTHING_KEPT for key, stored in CLASS_MAPS.get(review.store).items()
    }
    key, old_names = review.settings.source_key(review.dataset.root), review.dataset.names.by_id
    is_following = _follows(review, key, following)
    if is_following and any(new != mapping.get(old) for old, new in following.ids.items()):
        maps.setdefault(key, dict(mapping))  # Its ids were the same as ours, and no longer will be.
    for each, its_map in maps.items():
        if _follows(review, each, following):  # Its own ids change too.
            pairs = {following.ids[old]: new for old, new in its_map.items() if old in following.ids}
            maps[each] = pairs or NOTHING_KEPT
    by_id = _was_matched_by_id(review)
    if key in maps or is_following or (source is None and by_id is None):
        return maps, []
    if source is None and not by_id:
        lost = {old_names[each] for each in mapping if each in old_names} - set(names.values())
        warning = "The detector can't be opened, and its classes meet yours by name. Check its class map."
        return maps, [warning] if lost else []
    # The source has no class map. It gets one unless matching it afresh would give the same pairs.
    source = source or SourceClasses({}, None)
    before = match_classes(source.names, old_names, source.class_map, source.kept).mapping
    wanted = dict(mapping) if before is None else chained(before, mapping) or NOTHING_KEPT
    if _may_share_names(review) or match_classes(source.names, names, None, source.kept).mapping != wanted:
        maps[key] = wanted
    return maps, []


def _was_matched_by_id(review: Review) -> bool | None:
    return MATCHED_BY_ID.of_fits(review.settings.of_fits).get(review.store)


def _follows(review: Review, key: str, following: Following) -> bool:
    """Whether that source is a second annotator's labels, whose own ids change with this remap."""
    return any(folder.is_relative_to(review.dataset.path_of(key)) for folder in following.others.folders)


def _may_share_names(review: Review) -> bool:
    """Predictions in a folder beside ours read our names file, though their ids stay."""
    predictions, names = review.settings.predictions, review.dataset.names.path
    return bool(predictions and names and Path(predictions).resolve().parent == names.parent.resolve())
