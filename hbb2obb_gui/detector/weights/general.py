"""The ready-trained models that the window offers, by what they are for."""

from typing import NamedTuple


class GeneralModel(NamedTuple):
    purpose: str
    download: str  # Its size and licence, for the button that fetches it.


GENERAL_MODELS = {
    "yolov8s": GeneralModel("Everyday objects", "23 MB, AGPL-3.0"),
    # Its size is that of any YOLOv8s. Its publisher states the licence, on the model's page.
    "geotrax": GeneralModel("Traffic seen from a drone", "about 23 MB, licence at hf.co/rfonod/geo-trax"),
}
