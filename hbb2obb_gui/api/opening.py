"""Open a review from Python. Its keywords are the command line's options."""

import logging
import os

from hbb2obb_gui.api.review import Review
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.options import read_options
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.review.opening import make_request, open_session, prepare_source, request_options

_LOG = logging.getLogger("hbb2obb_gui")


def open_review(data: str | os.PathLike[str], **options: object) -> Review:
    """Use it in a `with` statement. It runs the detector on the images that have no cached detections."""
    known = request_options()
    if unknown := options.keys() - known.keys():
        raise InputError(f"unrecognized arguments: {', '.join(sorted(unknown))}")
    session = open_session(make_request(**read_options(known, {"data": data, **options})), _LOG.warning)
    try:
        progress = Progress(notice=_LOG.info)
        prepare_source(session, progress)
        return Review(session, progress)
    except BaseException:
        session.close()
        raise
