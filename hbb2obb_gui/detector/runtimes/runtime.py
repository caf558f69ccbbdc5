"""The one interface behind `detect_hbb`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.dataset.images import Image
from hbb2obb_gui.detector.settings import Options

Key = TypeVar("Key")


class Runtime(ABC):
    """A loaded detector."""

    names: dict[int, str]
    batch_size = 1

    def prepare(self, image: Image, options: Options) -> Any:
        """The part of the work on a BGR image that another thread can do ahead."""
        return image

    @abstractmethod
    def infer(self, batch: Sequence[Any], options: Options) -> list[Boxes]:
        """For each prepared image, its detections by falling confidence."""

    def detect(self, image: Image, options: Options) -> Boxes:
        return self.infer([self.prepare(image, options)], options)[0]

    def detect_many(
        self,
        jobs: Iterable[tuple[Key, Callable[[], Image]]],
        options: Options,
        guard: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> Iterator[tuple[Key, Boxes | Exception]]:
        """Results in order, while the next batch is loaded. A loader's exception is its job's result.

        Each use of the model runs inside `guard()`, which thus sees its errors and not those of `jobs`.
        """
        pending = iter(jobs)
        pool = ThreadPoolExecutor(1 if self.batch_size == 1 else 4, thread_name_prefix="decode")

        def fetch(load: Callable[[], Image]) -> Any:
            image = load()
            with guard():
                return self.prepare(image, options)

        def start_batch() -> list[tuple[Key, Future[Any]]]:
            taken = zip(range(self.batch_size), pending, strict=False)
            return [(key, pool.submit(fetch, load)) for _, (key, load) in taken]

        try:
            batch = start_batch()
            while batch:
                following = start_batch()
                ready = [future.result() for _, future in batch if future.exception() is None]
                with guard():
                    results = iter(self.infer(ready, options) if ready else ())
                for key, future in batch:
                    error = future.exception()
                    yield key, error if isinstance(error, Exception) else next(results)
                batch = following
                del ready, future  # Frees the finished batch's images.
        finally:
            pool.shutdown(cancel_futures=True)
