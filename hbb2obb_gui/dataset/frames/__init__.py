"""Which images are the frames of a video or of a fixed camera.

`names` finds the images that could be, `likeness` compares two pictures, `probing` chooses the pairs that are
worth decoding, and `judging` makes clips of the answers.
"""

from enum import StrEnum


class Frames(StrEnum):
    """Whether images in name order are frames."""

    AUTO = "auto"
    YES = "yes"
    NO = "no"
