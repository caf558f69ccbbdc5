"""How a detector's classes meet the dataset's."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from hbb2obb_gui.boxes import Boxes
from hbb2obb_gui.words import listed


@dataclass(frozen=True)
class ClassMatch:
    mapping: dict[int, int] | None = None  # None: every id is used as it is.
    left_out: tuple[str, ...] = ()  # The detector's classes that have no counterpart.
    by_id: bool = True
    unrelated: bool = False  # Both sides have names and none meet, so the ids are only a guess.

    @property
    def detectable(self) -> frozenset[int] | None:
        return None if self.mapping is None else frozenset(self.mapping.values())

    @property
    def left_out_notice(self) -> str:
        if not self.left_out:
            return ""
        return f"Left out, as the dataset has no class of that name: {listed(self.left_out, 6)}."

    def apply(self, found: Boxes) -> Boxes:
        if self.mapping is None:
            return found
        mapped = found.with_classes([self.mapping.get(each, -1) for each in found.classes.tolist()])
        return mapped[mapped.classes >= 0]


def match_classes(
    detector: Mapping[int, str],
    dataset: Mapping[int, str],
    class_map: Mapping[int, int] | None = None,
    kept: Collection[int] | None = None,
) -> ClassMatch:
    """`kept` is `--classes`, in the detector's numbering."""
    ids = [each for each in detector or class_map or kept or () if kept is None or each in kept]
    if class_map:
        return ClassMatch({each: class_map[each] for each in ids if each in class_map}, by_id=False)
    same_ids = {each: each for each in ids} if detector or kept else None
    if not (_are_names(detector) and _are_names(dataset)):
        return ClassMatch(same_ids)
    mapping = match_by_name({each: detector[each] for each in ids}, dataset)
    if not mapping:
        return ClassMatch(same_ids, unrelated=True)
    return ClassMatch(mapping, tuple(detector[each] for each in ids if each not in mapping), by_id=False)


def match_by_name(detector: Mapping[int, str], dataset: Mapping[int, str]) -> dict[int, int]:
    """Case is ignored, but an exact spelling wins, and then the lowest id."""
    falling = sorted(dataset.items(), reverse=True)
    exact = {name: number for number, name in falling}
    folded = {name.strip().casefold(): number for number, name in falling}
    found = {each: exact.get(name, folded.get(name.strip().casefold())) for each, name in detector.items()}
    return {source: target for source, target in found.items() if target is not None}


def _are_names(names: Mapping[int, str]) -> bool:
    """Ultralytics calls nameless classes `0` or `class0`."""
    return any(name not in (str(number), f"class{number}") for number, name in names.items())
