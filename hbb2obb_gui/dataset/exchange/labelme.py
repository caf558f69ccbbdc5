"""The JSON of labelme and X-AnyLabeling, in."""

from hbb2obb_gui.dataset.exchange.records import Contents, Input
from hbb2obb_gui.dataset.labels.labelme import LabelmeLabels
from hbb2obb_gui.dataset.labels.objects import says_something


def read_labelme(given: Input) -> Contents:
    labels = LabelmeLabels(given.content("a labelme file"), given.source)
    given.note_guess(labels.text.encoding)
    record = given.own_record(str(labels.text.values.get("imagePath") or ""), labels.stated_size)
    for index, item in enumerate(filter(None, labels.items), 1):
        record.add(item, f"{given.shown}, shape {index}", given.notes)
    given.notes.add(
        "Flags of whole images, left out", given.shown, says_something(labels.text.values.get("flags"))
    )
    return [record], {}
