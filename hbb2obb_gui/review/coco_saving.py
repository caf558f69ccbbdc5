"""Write several images' edits into their COCO files, perhaps while the review goes on."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from hbb2obb_gui.core.errors import Cancelled
from hbb2obb_gui.core.files import bytes_hash, write_atomically
from hbb2obb_gui.dataset.coco_files import CocoFiles, content_of
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.whole_files import as_part
from hbb2obb_gui.review.document import Document
from hbb2obb_gui.review.writing import ChangedMeanwhile, failing_to_save, keep_original
from hbb2obb_gui.store import Store


class CocoSave:
    """One save of some documents. One that another program has changed meanwhile stays unsaved."""

    def __init__(self, dataset: Dataset, store: Store, documents: Sequence[Document]) -> None:
        self._dataset, self._store = dataset, store
        self.documents = {document.image: document for document in documents}
        self.files_written = 0
        self._written: dict[str, bytes | None] = {}
        self._cancelled = False
        self._running, self._replacing = threading.Lock(), threading.Lock()

    def run(self) -> None:
        """Any thread may run it."""
        files = self._dataset.coco
        assert files
        with self._running, self._store.locks.writing():
            for path in dict.fromkeys(map(files.path_of, self.documents)):
                with suppress(ChangedMeanwhile, Cancelled), failing_to_save(self._dataset.relative(path)):
                    self._write(files, path)

    def take_written(self, *, cancel: bool = False) -> dict[str, bytes | None]:
        """Each image's new part, once it is on disk. After `cancel`, no more will follow."""
        with self._replacing:
            self._cancelled |= cancel
            written, self._written = self._written, {}
        return written

    def wait(self) -> None:
        with self._running:
            pass

    def _write(self, files: CocoFiles, path: Path) -> None:
        self._raise_if_cancelled()
        before, parts = files.read_afresh(path), {}
        for image, document in self.documents.items():
            if files.path_of(image) == path:
                coco, image_id = files.place_of(image)
                if content_of(coco, image_id) == document.saved:
                    parts[image] = as_part(self._dataset, image, image_id, document.content)
        if not parts:
            return
        new, ids = coco.with_parts(list(parts.values()), files.readable())
        key = bytes_hash(content := new.to_bytes())
        self._raise_if_cancelled()
        with ExitStack() as held:

            def before_replacing() -> None:
                keep_original(self._dataset, self._store, path, before)
                held.enter_context(self._replacing)
                self._raise_if_cancelled()

            write_atomically(path, content, when_ready=before_replacing)
            files.adopt(path, new, key)
            self._store.history.written[self._dataset.relative(path)] = key
            self._written |= {
                image: content_of(new, its_id) for image, its_id in zip(parts, ids, strict=True)
            }
            self.files_written += 1

    def _raise_if_cancelled(self) -> None:
        if self._cancelled:
            raise Cancelled
