"""Tables with a row for each box: TensorFlow's, Kaggle's, Open Images', keras-retinanet's and the like."""

from hbb2obb_gui.dataset.formats.csv_table.format import CsvTable

__all__ = ["CsvTable"]
