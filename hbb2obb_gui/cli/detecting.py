"""Get a command's detector ready."""

from hbb2obb_gui.cli.progress_bar import BARS, progress_bars
from hbb2obb_gui.cli.terminal import note, warn
from hbb2obb_gui.detector.registry import SUPPORTED_DETECTORS
from hbb2obb_gui.errors import InputError, ReviewError
from hbb2obb_gui.progress import Progress
from hbb2obb_gui.review.detections import make_source
from hbb2obb_gui.review.session import Session


def prepare_source(session: Session) -> None:
    settings = session.settings
    progress = Progress(BARS.show_step, BARS.note)
    source = make_source(settings, session.dataset, session.store, progress, interactive=False)
    try:
        with progress_bars():
            source.prepare(settings.model_was_named or settings.detector.model in SUPPORTED_DETECTORS)
    except BaseException as error:
        source.close()
        if isinstance(error, ReviewError) and not (settings.model_was_named or settings.predictions):
            raise InputError(
                f"{error}\nName a detector with --model FILE, or make one with `learn`."
            ) from error
        raise
    session.use(source)
    for notice in source.notices:
        warn(notice)
    if session.classes.unrelated:
        warn(
            "none of the detector's class names is among the dataset's, so the ids are used as they are. "
            "If that is wrong, give --class_map."
        )
    elif notice := session.classes.left_out_notice:
        note(notice)
