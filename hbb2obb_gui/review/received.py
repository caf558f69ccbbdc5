"""A store that arrives with a dataset may be a stranger's, so it can't say where files are written."""

from itertools import islice

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.files import file_stamp
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.review.settings import DETECTOR_SETTINGS, MODEL_NAME
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.location import stays_inside
from hbb2obb_gui.store.merging import HOME

_IMAGES_CHECKED = 20


def forget_foreign_paths(dataset: Dataset, store: Store) -> None:
    """The first time that a store is opened where it is now. Call it before any image is read."""
    stamp = store.folder and file_stamp(store.folder / ".gitignore")
    if not stamp or store.setting(HOME) == stamp[2]:
        return
    # Earlier versions didn't note their home, but they did note the ctime of the images.
    if not any(map(store.cache.has_seen, islice(dataset.iter_images(), _IMAGES_CHECKED))):
        for name, value in _safe_values(store).items():
            store.remember(name, value)
            if store.database.failure:
                raise ReviewError(f"The store in {store.folder} can't be written. Is the disk full?")
    store.remember(HOME, stamp[2])


def _safe_values(store: Store) -> dict[str, object]:
    """A new value for each setting that could send a write outside the dataset, or choose a file to run."""

    def tell(path: object, cure: str) -> None:
        store.notify(f"The dataset's store was copied here, so its remembered {path} is passed over. {cure}")

    values: dict[str, object] = {}
    for name, cure in (
        ("hbb_dir", "To use it, give it again as --hbb_dir."),
        ("map_path", "To use it, give it again as --map_path."),
    ):
        if not stays_inside(path := store.setting(name, "")):
            values[name] = ""
            tell(path, cure)
    for name in DETECTOR_SETTINGS:
        detector = store.setting(name, {})
        if detector.get("models_dir"):
            values[name] = detector | {"models_dir": None}
            tell(detector["models_dir"], "To use it, give it again as --models_dir.")
    if not stays_inside(str(store.setting("position") or "")):
        values["position"] = ""
    if store.setting(MODEL_NAME):  # It could lead a name that is given with --trust_model to another file.
        values[MODEL_NAME] = None
    return values
