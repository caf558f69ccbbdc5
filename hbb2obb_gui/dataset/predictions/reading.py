"""Temporary: old names, until their last users are free to change."""

from hbb2obb_gui.dataset.formats.predictions.opening import Predictions as Predictions
from hbb2obb_gui.dataset.formats.predictions.opening import counts_from_one as counts_from_one
from hbb2obb_gui.dataset.formats.predictions.opening import open_predictions as open_predictions
