"""An audit's sample, as decisions. Each image has a mark, and one for each box that it had at the draw."""

import json
from collections.abc import Iterable, Sequence
from itertools import islice

from hbb2obb_gui.core.boxes import rounded
from hbb2obb_gui.core.files import bytes_hash
from hbb2obb_gui.findings.compare import NONE
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.changes import (
    AUDITED,
    LEFT_OUT,
    SAMPLED,
    SAMPLED_BOX,
    WHOLE_IMAGE,
    Change,
    Decision,
    Verdict,
)


def shuffled(images: Iterable[str], seed: object) -> list[str]:
    """In an order that is the same on any machine, and that other images don't disturb."""
    return sorted(images, key=lambda image: bytes_hash(ascii((seed, image)).encode()))


def left_out_images(store: Store) -> set[str]:
    return {image for image, _ in store.journal.standing(LEFT_OUT)}


def sample_changes(session: Session, images: Sequence[str], size: int, seed: int) -> list[Change]:
    """The changes that draw a sample. The present audit's seed adds to its sample; another replaces it."""
    drawn = {image: json.loads(mark.note)["seed"] for image, mark in session.store.journal.standing(SAMPLED)}
    changes = [
        Change(
            image,
            removed=tuple(
                each
                for each in session.documents.get(image).decisions
                if each.subject in (SAMPLED, SAMPLED_BOX, AUDITED)
            ),
        )
        for image, its_seed in drawn.items()
        if its_seed != seed
    ]
    population = set(images) - left_out_images(session.store)
    mark = Decision(
        SAMPLED, Verdict.EDIT, WHOLE_IMAGE, NONE, json.dumps({"seed": seed, "images": len(population)})
    )
    documents = (each for each in map(session.documents.get, shuffled(population, seed)) if not each.locked)
    for document in islice(documents, size):
        if drawn.get(document.image) != seed:
            boxes = (
                Decision(SAMPLED_BOX, Verdict.EDIT, rounded(each.bounds), each.class_id)
                for each in document.boxes
            )
            changes.append(Change(document.image, added=(mark, *boxes)))
    return changes
