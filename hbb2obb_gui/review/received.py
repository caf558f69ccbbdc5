"""A store that arrives with a dataset may be a stranger's, so it can't say where files are written."""

from itertools import islice
from typing import TypeVar

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.files import file_stamp
from hbb2obb_gui.core.messages import Option, advice
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.location import stays_inside
from hbb2obb_gui.store.settings import DETECTOR, HBB_DIR, HOME, MAP_PATH, MODEL_NAME, POSITION, Setting

_T = TypeVar("_T")
_IMAGES_CHECKED = 20


def forget_foreign_paths(dataset: Dataset, store: Store) -> None:
    """The first time that a store is opened where it is now. Call it before any image is read."""
    stamp = store.folder and file_stamp(store.folder / ".gitignore")
    if not stamp:
        return
    _, _, ctime, inode = stamp
    home_ctime, home_inode = HOME.get(store)
    if (ctime, inode) == (home_ctime, home_inode):
        return
    # A copy has neither. `chmod` changes the ctime alone, and some disks renumber their inodes or have none.
    is_home = ctime == home_ctime or (inode != 0 and inode == home_inode)
    # A store with no home on record may still know the ctime of its images.
    if not (is_home or any(map(store.cache.has_seen, islice(dataset.iter_images(), _IMAGES_CHECKED)))):
        _forget_paths(store)
    HOME.set(store, (ctime, inode))


def _forget_paths(store: Store) -> None:
    """Clear each setting that could send a write outside the dataset, or choose a file to run."""

    def forget(setting: Setting[_T], value: _T) -> None:
        setting.set(store, value)
        if store.database.failure:
            raise ReviewError(f"The store in {store.folder} can't be written. Is the disk full?")

    def tell(path: str, option: str) -> None:
        cause = f"The dataset's store may have been copied here, so its remembered {path} is passed over."
        store.notify(advice(cause, "To use it, give it again as {}.", Option(option)))

    for setting in (HBB_DIR, MAP_PATH):
        if not stays_inside(path := setting.get(store)):
            forget(setting, "")
            tell(path, setting.name)
    for slot in (DETECTOR, DETECTOR.of_fits()):
        detector = slot.get(store)
        if detector.get("models_dir"):
            forget(slot, detector | {"models_dir": None})
            tell(detector["models_dir"], "models_dir")
    if not stays_inside(POSITION.get(store)):
        forget(POSITION, "")
    if MODEL_NAME.get(store):  # It could lead the name of a model that the user trusts to another file.
        forget(MODEL_NAME, [])
