"""Find the oriented labels that no longer follow their upright boxes."""

from contextlib import closing

from hbb2obb_gui.orient.job import OrientRun
from hbb2obb_gui.progress import Progress
from hbb2obb_gui.review.label_sets import settle_label_set, upright_source
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.review.stored_fits import conversions_of
from hbb2obb_gui.store import GuestStore


def outdated_fits(session: Session, progress: Progress) -> set[str]:
    """The images whose labels another run of `orient` would change, or can't bring up to date.

    There are none if `orient` didn't make the session's labels. Nothing is written, and no model runs.
    """
    target, chosen = session.dataset, upright_source(session.dataset, session.store)
    if chosen is None:
        return set()
    source = target.with_label_folder(target.path_of(chosen) if chosen else None)
    if not source.has_labels or source.label_folder == target.label_folder:
        session.notify("The upright boxes have gone, so these oriented ones can't be checked against them.")
        return set()
    # A run switches its store from one label folder to the other, which the window's must not do.
    with closing(GuestStore(target.root, session.store.folder)) as store:
        own = Session(target, store, session.settings, session.notify)
        settle_label_set(source, store, "")
        run = OrientRun(own, source, target, Progress(progress.show, cancelled=progress.cancelled))
        is_current = {
            plan.document.image: not plan.rows.wanted
            and plan.rows.labels().lines == plan.document.labels.lines
            for plan in run.plans()
        }
        passed_over = (image for image in target.iter_images() if image not in is_current)
        unknown = {image for image in passed_over if conversions_of(own.documents.read(image), store)}
    return unknown | {image for image, current in is_current.items() if not current}
