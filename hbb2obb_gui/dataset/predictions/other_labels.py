"""A second annotator's VOC or labelme files, as detections that are all certain."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.errors import InputError, Problem
from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.dataset.dataset import Dataset, open_dataset
from hbb2obb_gui.dataset.labels.formats import LABELME, VOC
from hbb2obb_gui.dataset.predictions.layouts import USUAL, Layout


class OtherLabels:
    is_unscored = True
    layout: Layout = USUAL
    layouts: Sequence[Layout] = ()

    def __init__(self, theirs: Dataset) -> None:
        self._theirs, self.names = theirs, theirs.names.by_id
        self.notices, self.read_once = list[str](), list[Path]()

    @classmethod
    def found_in(cls, folder: Path, dataset: Dataset) -> "OtherLabels | None":
        """`folder` holds their files for our images, or their copy of the dataset."""
        for data, hbb_dir in ((dataset.root, folder), (folder, None)):
            with suppress(InputError):
                theirs = open_dataset(data, hbb_dir=hbb_dir, encoding=dataset.style.codec)
                if theirs.format in (VOC, LABELME) and theirs.label_folder.is_relative_to(folder):
                    return cls(theirs)
        return None

    def stamp(self, image: str) -> object:
        return self._theirs.label_content(image)[1]

    def read(self, image: str, size: Size, stamp: object = None) -> tuple[Boxes | None, list[Problem]]:
        if not isinstance(content := self.stamp(image) if stamp is None else stamp, bytes):
            return None, []
        labels = self._theirs.parse(image, content)
        boxes = labels.boxes(size)
        return replace(boxes, scores=np.ones(len(boxes))), labels.problems

    def unmatched(self, images: Sequence[str]) -> list[str]:
        return [path.name for path in self._theirs.orphan_labels()]
