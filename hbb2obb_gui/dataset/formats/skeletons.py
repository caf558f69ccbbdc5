"""What a class's keypoints are called, and how the differing lists of several sources are joined."""

from collections.abc import Sequence
from typing import NamedTuple

from hbb2obb_gui.core.boxes import Outline
from hbb2obb_gui.dataset.folders import bare_name


class Skeleton(NamedTuple):
    names: tuple[str, ...]  # "" for a keypoint without a name.
    edges: tuple[tuple[int, int], ...] = ()  # Pairs of keypoints, counted from 1 as in COCO.
    flip: tuple[int, ...] = ()  # Ultralytics' `flip_idx`, if it is known.
    has_flags: bool = True  # False where a keypoint is x and y alone.

    @classmethod
    def of(cls, names: object, edges: object) -> "Skeleton":
        """From a file's lists, whatever they hold. A keypoint that is called by its index has no name."""
        texts = list(map(str, names)) if isinstance(names, list) else []
        pairs = [
            (int(edge[0]), int(edge[1]))
            for edge in (edges if isinstance(edges, list) else [])
            if isinstance(edge, list) and len(edge) == 2 and all(str(end).isdecimal() for end in edge)
        ]
        return cls(tuple("" if text == str(at) else text for at, text in enumerate(texts)), tuple(pairs))

    def padded(self, count: int) -> "Skeleton":
        """With at least this many keypoints."""
        if count <= len(self.names):
            return self
        return self._replace(names=self.names + ("",) * (count - len(self.names)), flip=())

    def written_names(self) -> list[str]:
        return [name or str(index) for index, name in enumerate(self.names)]

    def joined(self, other: "Skeleton") -> tuple["Skeleton", list[int]]:
        """A skeleton that starts as this one and has the keypoints of both, and the places of `other`'s.

        Keypoints are matched by name. Without names, only lists of equal length are taken to be the same.
        """
        same_length = len(self.names) == len(other.names)
        if same_length and (self.names == other.names or not any(self.names) or not any(other.names)):
            names, places = list(self.names if any(self.names) else other.names), list(range(len(self.names)))
        else:
            names, places = list(self.names), []
            unmatched = {bare_name(name): place for place, name in enumerate(names) if name}
            for name in other.names:
                places.append(unmatched.pop(bare_name(name), len(names)))
                if places[-1] == len(names):
                    names.append(name)
        edges = dict.fromkeys(self.edges)
        in_order = places == list(range(len(places)))
        place_of = {old: new + 1 for old, new in enumerate(places, 1)}
        for start, end in other.edges:
            if start in place_of and end in place_of and (place_of[end], place_of[start]) not in edges:
                edges[place_of[start], place_of[end]] = None
        flip = self.flip if in_order and len(names) == len(other.flip) and self.flip == other.flip else ()
        return Skeleton(tuple(names), tuple(edges), flip, self.has_flags or other.has_flags), places


def rearranged(pose: Outline, places: Sequence[int], count: int) -> Outline:
    """A pose of `count` keypoints, with these at `places` and the others unlabelled."""
    points, visibility = [(0.0, 0.0)] * count, [0.0] * count
    for place, point, seen in zip(places, pose.points, pose.visibility or (), strict=False):
        points[place], visibility[place] = point, seen
    return Outline(tuple(points), False, tuple(visibility))
