"""A clip is linked in fixed blocks of frames, each with a margin of its neighbours.

So a frame's findings are the same in whatever order frames are looked at, and an edit reaches only the
blocks around it.
"""

from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import NO_TRACK
from hbb2obb_gui.core.clips import Clip, FramePlace
from hbb2obb_gui.core.geometry import Indices, Mask
from hbb2obb_gui.findings.finding import Ids, hashed
from hbb2obb_gui.findings.tracks.linking import Linked
from hbb2obb_gui.findings.tracks.sightings import LONGEST_GAP, Stretch

BLOCK_FRAMES = 96
_MARGIN = LONGEST_GAP + 8
# Where a track comes from in the block before, and where it goes on in the next. A track with an id has
# one negative key for both. 0 is no track.
TRACK_KEYS = [("enters", "<i8"), ("leaves", "<i8")]


class Block(NamedTuple):
    clip: Clip
    start: int

    @classmethod
    def at(cls, place: FramePlace) -> "Block":
        return cls(place.clip, place.frame - place.frame % BLOCK_FRAMES)

    @classmethod
    def around(cls, place: FramePlace) -> list["Block"]:
        """The blocks that the frame bears on."""
        own = cls.at(place)
        return [each for each in (own.beside(-1), own, own.beside(1)) if each and place.frame in each.window]

    @property
    def frames(self) -> range:
        return range(self.start, min(self.start + BLOCK_FRAMES, len(self.clip)))

    @property
    def window(self) -> range:
        """Its frames, and the margins."""
        return range(max(self.start - _MARGIN, 0), min(self.start + BLOCK_FRAMES + _MARGIN, len(self.clip)))

    def stretch(self, passed_over: Mask | None = None) -> Stretch:
        return Stretch.of(self.clip, self.window, passed_over)

    def images(self, frames: range) -> list[str]:
        return list(self.clip.images[frames.start : frames.stop])

    def beside(self, step: int) -> "Block | None":
        start = self.start + step * BLOCK_FRAMES
        return Block(self.clip, start) if 0 <= start < len(self.clip) else None

    def track_keys(self, linked: Linked, frame: Indices, names: Ids) -> tuple[Ids, Ids]:
        """Per sighting of the window, its TRACK_KEYS. `names` are positive, and the same in every block.

        A track's key at a block's edge is the name of its last box before that edge, which both blocks see.
        """
        track, keys = linked.chains.track, []
        by_id = hashed(linked.ids, self.clip.videos[frame + self.window.start]) | -(2**63)
        for edge in (self.frames.start, self.frames.stop):
            last, earlier = np.arange(len(frame)), np.flatnonzero(frame + self.window.start < edge)
            np.maximum.at(last, track[earlier], earlier)
            keys.append(np.where(linked.ids == NO_TRACK, names[last[track]], by_id))
        return keys[0], keys[1]
