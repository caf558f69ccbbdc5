"""What MMDetection's inferencer saves for each image: lists of `labels`, `scores` and `bboxes`."""

from hbb2obb_gui.core.boxes import Frame, Outline
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.formats.annotation import annotation_of, frame_between
from hbb2obb_gui.dataset.formats.base import Contents, Format, ImageEntry, Input
from hbb2obb_gui.dataset.formats.json_text import document_in
from hbb2obb_gui.dataset.formats.numbers import number


class MmDetection(Format):
    key = "mmdetection"
    title = "MMDetection"
    suffixes = (".json",)
    sign = rb'(?s)^(?=.*"labels"\s*:\s*\[)(?=.*"scores"\s*:\s*\[)(?=.*"bboxes"\s*:\s*\[)'
    can_import = False
    names_classes = False

    def read(self, content: bytes, given: Input) -> Contents:
        result = document_in(content, given.file, given.codec)
        if isinstance(result, dict) and "predictions" in result:  # The inferencer's return value.
            result = result["predictions"]
        if isinstance(result, list) and len(result) == 1:
            (result,) = result
        if not isinstance(result, dict):
            raise InputError(
                f"{given.file} doesn't say which image each result is for. Save a file for each image, as "
                "the inferencer does with an out_dir."
            )
        lists = [result.get(key) for key in ("labels", "scores", "bboxes")]
        if not all(isinstance(each, list) and len(each) == len(result["labels"]) for each in lists):
            raise InputError(f"{given.file} needs lists of labels, scores and bboxes that are equally long.")
        rows = zip(result["labels"], result["scores"], result["bboxes"], strict=True)
        annotations = [
            annotation_of(label, _shape(box), {"score": score})._replace(place=f"{given.file}, box {count}")
            for count, (label, score, box) in enumerate(rows, 1)
        ]
        return Contents([ImageEntry(None, annotations=annotations)])


def _shape(stated: object) -> Frame | Outline | None:
    """Two corners, or MMRotate's forms: a centre, a size and an angle, or four corners."""
    values = list(map(number, stated)) if isinstance(stated, list) else []
    if len(values) == 4:
        return frame_between(values)
    if len(values) == 5:
        return Frame(*values)
    return Outline.of(values, oriented=True) if len(values) == 8 else None
