"""The store keeps how the labels' numbers were read, since an edit may remove the very box that told."""

from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.formats.yolo.fitting import RowReading
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.settings import READINGS, ROW_READINGS


def recall_readings(dataset: Dataset, store: Store) -> None:
    if stored := READINGS.get(store).get(dataset.label_set):
        dataset.readings.recall(stored)
    earlier = RowReading.recalled(ROW_READINGS.get(store).get(dataset.label_set))
    if earlier and (earlier != dataset.rows.reading or dataset.rows.doubt):
        dataset.fit_rows(earlier)


def remember_readings(dataset: Dataset, store: Store) -> None:
    """Raises where several fit. Stated units hold for one launch, and so does what follows from them."""
    if dataset.format.names_classes and (found := dataset.readings.stored) and not dataset.style.forced:
        READINGS.set(store, READINGS.get(store) | {dataset.label_set: found})
    dataset.rows.check()
    if not (dataset.format.names_classes or dataset.style.forced or dataset.style.columns):
        ROW_READINGS.set(store, ROW_READINGS.get(store) | {dataset.label_set: dataset.rows.reading.stored})
