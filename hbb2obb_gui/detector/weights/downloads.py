"""Fetch weights, with progress in the terminal and to the caller. An unfinished file never gets its name."""

import shutil
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any, TypeVar

from hbb2obb_gui.core.errors import Cancelled, InputError, ReviewError
from hbb2obb_gui.core.files import partial_file
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.detector.environment import import_hub
from hbb2obb_gui.detector.failures import first_line
from hbb2obb_gui.detector.weights.origins import HubFile, Link, WeightsNotFound

Result = TypeVar("Result")
_TIMEOUT_SECONDS = 30


class DownloadNeeded(ReviewError):
    """The weights would have to be downloaded, and nobody has asked for that yet."""


class Unreachable(InputError):
    """The download failed. Naming another model is the cure at hand, so commands exit 2."""

    def __init__(self, origin: str, reason: str) -> None:
        super().__init__(f"Can't download {origin}: {reason}. Check the connection.")
        self.reason = reason

    def suggest_own_weights(self, namesake: Path | None = None) -> None:
        """For a detector, which the user can replace. `namesake` is a file on disk that may be it."""
        also = f" If {namesake} is that model, name it." if namesake else ""
        self.args = (f"{str(self).removesuffix('.')}, or name a weights file with --model.{also}",)


def download(source: HubFile | Link, target: Path, progress: Progress) -> None:
    if isinstance(source, Link):
        _interruptibly(lambda: _download_link(source, target, progress), progress)
        return
    cached = hub_file(source, progress)
    with partial_file(target) as partial:
        shutil.copyfile(cached, partial)


def cached_hub_file(source: HubFile) -> Path | None:
    found = import_hub().try_to_load_from_cache(source.repo, source.path, revision=source.revision)
    return Path(found) if isinstance(found, str) else None


def hub_file(source: HubFile, progress: Progress) -> Path:
    """The file in Hugging Face's own cache, downloaded if it is missing or out of date."""
    bar = _progress_bar(source.name, progress)
    path = ask_hub(
        lambda hub: hub.hf_hub_download(source.repo, source.path, revision=source.revision, tqdm_class=bar),
        source.origin,
        progress,
    )
    return Path(path)


def ask_hub(request: Callable[[Any], Result], origin: str, progress: Progress) -> Result:
    progress("Contacting Hugging Face")
    hub = import_hub()
    from huggingface_hub import errors

    try:
        return _interruptibly(lambda: request(hub), progress)
    except Cancelled:
        raise
    except errors.GatedRepoError as error:
        raise InputError(
            f"{origin} is gated. Accept its terms on Hugging Face, then run `hf auth login` or set HF_TOKEN."
        ) from error
    except (errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled) as error:
        reason = "HF_HUB_OFFLINE is set" if hub.constants.HF_HUB_OFFLINE else "Hugging Face can't be reached"
        raise Unreachable(origin, reason) from error
    except (
        errors.RepositoryNotFoundError,
        errors.RevisionNotFoundError,
        errors.EntryNotFoundError,
        errors.HFValidationError,
    ) as error:
        raise WeightsNotFound(
            f"The model is neither on disk nor at {origin}. Check --model; a private one needs HF_TOKEN."
        ) from error
    except Exception as error:  # The hub lets its HTTP client's errors through.
        raise Unreachable(origin, first_line(error)) from error


def _download_link(link: Link, target: Path, progress: Progress) -> None:
    import requests

    try:
        with requests.get(link.url, stream=True, timeout=_TIMEOUT_SECONDS) as response:
            if response.status_code in (404, 410):
                raise WeightsNotFound(f"There is no file at {link.origin}. Check --model.")
            if not response.ok:
                raise Unreachable(link.origin, f"the server answered {response.status_code}")
            if response.headers.get("Content-Type", "").startswith("text/html"):
                raise InputError(f"{link.origin} is a web page. Link to the weights file itself.")
            total = int(response.headers.get("Content-Length", 0))
            with (
                partial_file(target) as partial,
                partial.open("wb") as stream,
                _progress_bar(link.name, progress)(total=total or None) as bar,
            ):
                for chunk in response.iter_content(1 << 16):
                    stream.write(chunk)
                    bar.update(len(chunk))
                if not stream.tell() or response.raw.tell() < total:  # A chunked response has no total.
                    raise Unreachable(link.origin, "the download was cut short")
    except requests.exceptions.ChunkedEncodingError as error:
        raise Unreachable(link.origin, "the download was cut short") from error
    except requests.exceptions.SSLError as error:
        raise Unreachable(link.origin, "the server's certificate isn't trusted") from error
    except requests.RequestException as error:
        raise Unreachable(link.origin, "the server can't be reached") from error


def _progress_bar(name: str, progress: Progress) -> Any:
    """A tqdm class, since that is how huggingface_hub reports."""
    from tqdm import tqdm

    text = f"Downloading {name}"
    style: dict[str, Any] = {
        "desc": text,
        "unit": "B",
        "unit_scale": True,
        "file": sys.stderr,
        "disable": False,
    }
    progress(text)

    class Bar(tqdm):  # type: ignore[type-arg]
        def __init__(self, *, total: int | None = None, initial: int = 0, **_: Any) -> None:
            interval = 0.1 if sys.stderr.isatty() else 5
            super().__init__(total=total, initial=initial, mininterval=interval, **style)

        def update(self, n: float | None = 1) -> None:
            progress.check()
            super().update(n or 0)
            progress(text, int(self.n), int(self.total or 0))

        def update_transfer(self, *_: Any, **__: Any) -> None:
            """Without this method and its alias, huggingface_hub shows a second bar for Xet downloads."""

        set_transfer_postfix_str = update_transfer

    return Bar


def _interruptibly(work: Callable[[], Result], progress: Progress) -> Result:
    """Run `work` in a thread that can be left behind, since a silent server would block any check."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="download", daemon=True).start()
    while not wait([outcome], timeout=0.05).done:
        if progress.cancelled():
            wait([outcome], timeout=0.2)  # Time to remove the partial file.
            raise Cancelled
    return outcome.result()
