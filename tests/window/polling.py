"""The index's child process, made to look for changed files more often."""

from hbb2obb_gui.review.index import service


def keep_indexing(guest, channel):
    service.WATCH_EVERY_SECONDS = 0.2
    service.keep_indexing(guest, channel)
