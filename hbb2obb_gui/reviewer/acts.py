"""Acts on items from anywhere in the dataset, as the gallery selects them."""

from collections.abc import Callable

from hbb2obb_gui.findings.compare import NONE
from hbb2obb_gui.index.queue import Target
from hbb2obb_gui.review.draft import Draft

Act = Callable[[Draft, int | None, int | None], bool]  # Given an item's finding and box: whether it applied.


def place(item: Target, draft: Draft) -> tuple[int | None, int | None]:
    review = draft.review
    if item.kind is None:
        return None, item.box_in(review)
    finding = item.finding_in(review)
    box = NONE if finding is None else int(review.comparison.box[finding])
    return finding, None if box == NONE else box


def decide_finding(
    decide: Callable[[Draft, int], None], draft: Draft, finding: int | None, box: int | None
) -> bool:
    if finding is None or finding in draft.answers:
        return False
    decide(draft, finding)
    return True


def delete_box(draft: Draft, finding: int | None, box: int | None) -> bool:
    if box is not None:
        draft.delete(box)
    return box is not None


def set_class(class_id: int, draft: Draft, finding: int | None, box: int | None) -> bool:
    if box is not None:
        draft.reclass(box, class_id)
    elif finding is not None:
        draft.accept(finding, class_id)
    return box is not None or finding is not None
