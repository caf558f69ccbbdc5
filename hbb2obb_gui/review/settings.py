"""Where detections come from and how they are judged. A dataset remembers all of it."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path

from hbb2obb_gui.core.errors import reason_of
from hbb2obb_gui.core.words import listed
from hbb2obb_gui.dataset.names.choice import REGION_NAMES
from hbb2obb_gui.detector.registry import SUPPORTED_DETECTORS
from hbb2obb_gui.detector.settings import CACHED_CONFIDENCE, DetectorSettings, is_harmless
from hbb2obb_gui.store import Store

NO_MODEL = "none"
CLASS_MAPS = "class_maps"  # The setting that holds each source's class map.
MODEL_NAME = "model_name"  # The setting that holds a name such as `geotrax`, and the file that it led to.
_FITS = "fits_"
DETECTOR_SETTINGS = "detector", f"{_FITS}detector"
_MALFORMED = (ValueError, TypeError, AttributeError)


@dataclass(frozen=True)
class ReviewSettings:
    detector: DetectorSettings = field(default_factory=DetectorSettings)
    predictions: str | None = None  # Ready-made detections, in place of the model.
    learned: str | None = None  # The fingerprint of held-out detections, in place of the model.
    class_map: dict[int, int] | None = None
    conf: float = 0.25
    merge_iou: float = 0.5
    model_was_named: bool = False  # Naming a model is asking for its download. Never remembered.
    of_fits: bool = False  # The labels are `orient`'s, which remember a detector of their own.
    needs_no_model: bool = False  # They are, and no model was chosen for them. Never remembered.
    ignore_classes: tuple[str, ...] = ()  # Names or ids, besides REGION_NAMES.

    @property
    def has_detector(self) -> bool:
        has_model = self.detector.model != NO_MODEL and (self.model_was_named or not self.needs_no_model)
        return bool(self.predictions or self.learned or has_model)

    @property
    def has_default_model(self) -> bool:
        """Whether the model is only the default: nobody named it, and the dataset remembers no other."""
        is_other = self.model_was_named or self.predictions or self.learned
        return not is_other and self.detector.model == DetectorSettings.model

    def ignored_among(self, names: Mapping[int, str]) -> frozenset[int]:
        """The classes whose boxes mark regions to ignore."""
        wanted = {name.casefold() for name in (*REGION_NAMES, *self.ignore_classes)}
        by_name = {class_id for class_id, name in names.items() if name.casefold() in wanted}
        ids = {int(each) for each in self.ignore_classes if each.isdecimal() and each not in names.values()}
        return frozenset(by_name | ids)

    def slot(self, setting: str) -> str:
        """The name in the store of a setting that the fits don't share with the dataset's other labels."""
        return _FITS + setting if self.of_fits else setting

    def with_conf(self, conf: float) -> "ReviewSettings":
        return replace(self, conf=conf, detector=replace(self.detector, conf=min(conf, CACHED_CONFIDENCE)))

    def source_key(self, root: Path) -> str:
        """Names the source of the detections in the store, also after the dataset has moved."""
        return self.learned or _portable(self.predictions or self.detector.model, root)


def remember_settings(store: Store, root: Path, settings: ReviewSettings) -> None:
    detector = asdict(settings.detector) | {"model": _portable(settings.detector.model, root)}
    del detector["trained_imgsz"]
    del detector["trust_model"]  # A store can come from a stranger, along with a dataset.
    try:
        store.remember(settings.slot("detector"), detector)
    except TypeError:  # A model argument that JSON can't hold, such as a set.
        store.remember(settings.slot("detector"), detector | {"model_kwargs": {}})
    store.remember(
        settings.slot("predictions"), settings.predictions and _portable(settings.predictions, root)
    )
    store.remember(settings.slot("learned"), settings.learned)
    maps = store.setting(CLASS_MAPS, {}) | {settings.source_key(root): settings.class_map}
    store.remember(CLASS_MAPS, {source: mapping for source, mapping in maps.items() if mapping})
    remember_thresholds(store, settings)


def remember_thresholds(store: Store, settings: ReviewSettings) -> None:
    store.remember("thresholds", {"conf": settings.conf, "merge_iou": settings.merge_iou})


def remember_model_name(store: Store, root: Path, name: str, model: str) -> None:
    if name != model:
        store.remember(MODEL_NAME, [name, _portable(model, root)])


def names_model(store: Store, root: Path, name: str, model: str) -> bool:
    """Whether `--model name` asks for `model` again."""
    return name == model or store.setting(MODEL_NAME) == [name, _portable(model, root)]


def remembered_settings(store: Store, root: Path, of_fits: bool = False) -> ReviewSettings:
    """Fits have no detector until one is named for them. The dataset's model then keeps its options."""
    has_own = of_fits and bool(store.setting(_FITS + "detector"))
    try:
        settings = _stored_settings(store, root, _FITS if has_own else "")
    except _MALFORMED as error:
        store.notify(f"The remembered settings can't be used, so the usual ones are: {reason_of(error)}")
        settings, has_own = ReviewSettings(), False
    if of_fits and not has_own:
        settings = replace(settings, predictions=None, learned=None, needs_no_model=True)
    settings = replace(settings, of_fits=of_fits)
    return replace(settings, class_map=remembered_class_map(store, root, settings))


def remembered_class_map(store: Store, root: Path, settings: ReviewSettings) -> dict[int, int] | None:
    mapping = store.setting(CLASS_MAPS, {}).get(settings.source_key(root)) or {}
    try:
        return {int(source): int(target) for source, target in mapping.items()} or None
    except _MALFORMED:
        store.notify("The remembered class map is damaged, so classes are matched by name.")
        return None


def _stored_settings(store: Store, root: Path, prefix: str) -> ReviewSettings:
    known = {each.name for each in fields(DetectorSettings)} - {"trust_model"}
    detector = DetectorSettings(
        **{k: v for k, v in store.setting(prefix + "detector", {}).items() if k in known}
    )
    classes = None if detector.classes is None else tuple(detector.classes)
    # A store can come from a stranger, along with a dataset.
    arguments = {name: value for name, value in detector.model_kwargs.items() if is_harmless(name, value)}
    if passed_over := sorted(detector.model_kwargs.keys() - arguments.keys()):
        store.notify(
            "Remembered model arguments that might write files or run code are passed over: "
            f"{listed(passed_over, 20)}. To use them, give them with --model_kwargs."
        )
        store.remember(prefix + "detector", store.setting(prefix + "detector") | {"model_kwargs": arguments})
    detector = replace(
        detector, model=_located(detector.model, root), classes=classes, model_kwargs=arguments
    )
    detector.options()
    thresholds = store.setting("thresholds", {})
    conf, merge_iou = (thresholds.get(name, getattr(ReviewSettings, name)) for name in ("conf", "merge_iou"))
    if not (0 <= conf <= 1 and 0 <= merge_iou <= 1):
        raise ValueError("a threshold is not between 0 and 1.")
    predictions = _located(store.setting(prefix + "predictions", ""), root)
    return ReviewSettings(
        detector,
        predictions or None,
        store.setting(prefix + "learned", "") or None,
        conf=conf,
        merge_iou=merge_iou,
    )


def anchored_model(model: str) -> str:
    """A local file gets its absolute path. A link keeps its name, since its target's may have no suffix."""
    path = Path(os.path.expanduser(model))  # noqa: PTH111  # Path.expanduser raises for an unknown user.
    if model in (*SUPPORTED_DETECTORS, NO_MODEL) or not os.path.lexists(path):
        return model
    return str(path.parent.resolve() / path.name if path.is_file() else path.resolve())


def _portable(value: str, root: Path) -> str:
    """A path inside the dataset moves along with it."""
    path = Path(value)
    top = next(filter(path.is_relative_to, (root, root.resolve())), None)
    return f"./{path.relative_to(top).as_posix()}" if top else value


def _located(value: str, root: Path) -> str:
    """The inverse of `_portable`."""
    return str(root.resolve() / value) if value.startswith("./") else value
