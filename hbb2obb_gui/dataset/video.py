"""A video file's frames, upright as a player shows them. A damaged file is refused."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from hbb2obb_gui.core.errors import InputError, reason_of
from hbb2obb_gui.core.progress import Progress

if TYPE_CHECKING:
    from av.container import InputContainer

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"),
    *(".wmv", ".flv", ".ogv", ".3gp", ".mxf", ".h264", ".h265"),
)
# FFmpeg also reads playlists and numbered images, which would make it open other files or the network.
_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv,ogg,mxf,h264,hevc,m4v",
    "protocol_whitelist": "none",
}
_CURE = "Copy or export it again."


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


def count_frames(path: Path, progress: Progress) -> int:
    """Without decoding them. Raises InputError if the file ends before it says that it does."""
    with _opened(path) as video:
        stream, count, ends = video.streams.video[0], 0, dict[int, float]()
        for packet in video.demux():
            progress("Checking the video")
            is_own = packet.stream.index == stream.index
            if is_own and packet.is_corrupt:
                raise InputError(f"{path} is cut short or damaged, after {count:,} frames. {_CURE}")
            count += bool(is_own and packet.size)
            if (start := packet.dts if packet.pts is None else packet.pts) is not None and packet.time_base:
                end = float((start + (packet.duration or 0)) * packet.time_base)
                ends[packet.stream.index] = max(end, ends.get(packet.stream.index, end))
        if not count:
            raise InputError(f"{path} has no frames. {_CURE}")
        step = 1 / float(stream.average_rate or 25)
        if stream.frames:  # AVI counts a dropped frame too, which takes its time but no packet.
            is_short = count < stream.frames and (
                video.format.name != "avi" or ends.get(stream.index, 0) < (stream.frames - 1.5) * step
            )
        else:
            is_short = bool(ends) and max(ends.values()) < (video.duration or 0) / 1e6 - max(3 * step, 0.2)
        if is_short:
            raise InputError(f"{path} is cut short: it ends after {count:,} frames. {_CURE}")
        return count


def frames_of(path: Path, every: int) -> Generator[Image.Image | None, None, None]:
    """One for each frame: the first and every `every`th after it, and None for those between."""
    with _opened(path) as video:
        video.streams.video[0].thread_type = "SLICE"  # Threads that take a frame each can hide an error.
        count = 0
        for count, frame in enumerate(video.decode(video=0), 1):
            if frame.is_corrupt:
                raise InputError(f"{path} is damaged at frame {count:,}. {_CURE}")
            picture = None if (count - 1) % every else Image.fromarray(frame.to_ndarray(format="rgb24"))
            yield picture and picture.rotate(round(frame.rotation / 90) * 90, expand=True)
        if not count:
            raise InputError(f"{path} has no frames that can be decoded. {_CURE}")


@contextmanager
def _opened(path: Path) -> Iterator["InputContainer"]:
    """FFmpeg gets the bytes and not the name, which it might take for a URL or a pattern."""
    import av

    try:
        if not path.is_file() or not path.stat().st_size:
            raise InputError(
                f"{path} is empty. {_CURE}" if path.exists() else f"{path} doesn't exist. Name a video."
            )
        with (
            path.open("rb") as file,
            av.open(file, "r", container_options=_OPTIONS, metadata_errors="ignore") as video,
        ):
            if not video.streams.video or not video.streams.video[0].codec_context:
                raise InputError(f"{path} holds no video that can be decoded. Convert it to MP4.")
            yield video
    except (av.FFmpegError, EOFError):
        raise InputError(f"{path} is cut short, damaged, or no video. {_CURE}") from None
    except OSError as error:
        raise InputError(f"{path} can't be read: {reason_of(error)}.") from error
