"""Where detections come from and how they are judged. A dataset remembers all of it."""

from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path

from hbb2obb_gui.detector.settings import DetectorSettings
from hbb2obb_gui.review.store import Store

CACHED_CONFIDENCE = 0.05
CLASS_MAPS = "class_maps"  # The setting that holds each source's class map.


@dataclass(frozen=True)
class ReviewSettings:
    detector: DetectorSettings = field(default_factory=DetectorSettings)
    predictions: str | None = None  # Ready-made detections, in place of the model.
    learned: str | None = None  # The fingerprint of held-out detections, in place of the model.
    class_map: dict[int, int] | None = None
    conf: float = 0.25
    merge_iou: float = 0.5
    model_was_named: bool = False  # Naming a model is asking for its download. Never remembered.

    def with_conf(self, conf: float) -> "ReviewSettings":
        return replace(self, conf=conf, detector=replace(self.detector, conf=min(conf, CACHED_CONFIDENCE)))

    def source_key(self, root: Path) -> str:
        return self.learned or _portable(self.predictions or self.detector.model, root)


def remember_settings(store: Store, root: Path, settings: ReviewSettings) -> None:
    detector = asdict(settings.detector) | {"model": _portable(settings.detector.model, root)}
    del detector["trust_model"]  # A store can come from a stranger, along with a dataset.
    try:
        store.remember("detector", detector)
    except TypeError:  # A model argument that JSON can't hold, such as a set.
        store.remember("detector", detector | {"model_kwargs": {}})
    store.remember("predictions", settings.predictions and _portable(settings.predictions, root))
    store.remember("learned", settings.learned)
    maps = store.setting(CLASS_MAPS, {}) | {settings.source_key(root): settings.class_map}
    store.remember(CLASS_MAPS, {source: mapping for source, mapping in maps.items() if mapping})
    remember_thresholds(store, settings)


def remember_thresholds(store: Store, settings: ReviewSettings) -> None:
    store.remember("thresholds", {"conf": settings.conf, "merge_iou": settings.merge_iou})


def remembered_settings(store: Store, root: Path) -> ReviewSettings:
    known = {each.name for each in fields(DetectorSettings)} - {"trust_model"}
    detector = DetectorSettings(**{k: v for k, v in store.setting("detector", {}).items() if k in known})
    classes = None if detector.classes is None else tuple(detector.classes)
    predictions = store.setting("predictions")
    settings = ReviewSettings(
        replace(detector, model=_located(detector.model, root), classes=classes),
        predictions and _located(predictions, root),
        store.setting("learned"),
        **store.setting("thresholds", {}),
    )
    return replace(settings, class_map=remembered_class_map(store, root, settings))


def remembered_class_map(store: Store, root: Path, settings: ReviewSettings) -> dict[int, int] | None:
    mapping = store.setting(CLASS_MAPS, {}).get(settings.source_key(root))
    return {int(source): target for source, target in mapping.items()} if mapping else None


def _portable(value: str, root: Path) -> str:
    """A path inside the dataset moves along with it."""
    path = Path(value)
    return f"./{path.relative_to(root).as_posix()}" if path.is_relative_to(root) else value


def _located(value: str, root: Path) -> str:
    return str(root / value) if value.startswith("./") else value
