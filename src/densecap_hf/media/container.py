"""Opening a file as a video, and as nothing else."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from densecap_hf.errors import VideoError
from densecap_hf.media import limits
from densecap_hf.media.pictures import display_size
from densecap_hf.media.sources import Source, local_file

# FFmpeg also "plays" text files and single pictures.
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}
_PLAYLIST_MARKS = (b"ffconcat", b"#EXTM3U", b"<MPD", b"[playlist]", b"v=0")
_AVI_UNKNOWN_FRAMES = 2**30
_BROWSER_CODECS = {
    "mp4": ({"h264", "vp9", "av1"}, {"aac", "mp3", "opus", "flac"}),
    "webm": ({"vp8", "vp9", "av1"}, {"vorbis", "opus"}),
}


@dataclass(frozen=True)
class VideoInfo:
    """What a file says of itself. The size is the one a player shows: upright, in square pixels."""

    duration: float | None
    width: int
    height: int
    has_audio: bool
    browser_playable: bool


@dataclass(frozen=True)
class VideoFile:
    """A local file, and the name by which the user knows it."""

    path: Path
    name: str

    def error(self, cause: str) -> VideoError:
        return VideoError(f"{self.name}: {cause}")

    def damage(self, read: float, total: float | None) -> VideoError:
        if read <= 0:
            return self.error("truncated or damaged: no frame could be read")
        whole = f" of {total:.1f} s" if total else ""
        return self.error(f"truncated or damaged: only the first {read:.1f} s{whole} could be read")

    def head(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(512)

    @contextmanager
    def open(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        """The container and its picture. FFmpeg gets an open file and no protocol, so it opens no other."""
        options = {"protocol_whitelist": "none", "max_pixels": str(limits.MAX_PIXELS)}
        try:
            with self.path.open("rb") as file:
                try:
                    container = av.open(file, "r", options=options, buffer_size=2**18)
                except av.FFmpegError, OSError:
                    raise self.error(self._why_not_video()) from None
                with container:
                    yield container, self._picture_stream(container)
        except (av.FFmpegError, OSError) as error:
            raise self.error(f"can't be read ({error.strerror})") from None

    def _why_not_video(self) -> str:
        head = self.head().removeprefix(b"\xef\xbb\xbf").lstrip()
        if head.startswith(_PLAYLIST_MARKS) or b"<MPD" in head:
            return "not a video but a playlist or script; the files that it names are not opened"
        if head.startswith(b"<"):
            return "not a video but a web page or other markup"
        if head[4:8] == b"ftyp" or head.startswith(b"\x1aE\xdf\xa3"):
            return "truncated or damaged: its header or index is incomplete, so none of it could be read"
        return "not a video, or not in a known format"

    def _picture_stream(self, container: InputContainer) -> av.VideoStream:
        kind = container.format.name
        if kind in _TEXT_FORMATS:
            raise self.error("not a video but text")
        if kind.startswith("image2") or kind.endswith("_pipe"):
            raise self.error("not a video but a still image, or not in a known format")
        streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
        if not streams:
            cover = " and cover art" if container.streams.video else ""
            raise self.error(
                f"has no video stream{f', only audio{cover}' if container.streams.audio else ''}"
            )
        best = container.streams.best("video")
        stream = next((s for s in streams if best is not None and s.index == best.index), streams[0])
        codec = stream.codec_context
        if codec is None:
            raise self.error("its video codec is not supported")
        if codec.width * codec.height > limits.MAX_PIXELS:
            raise self.error(
                f"{codec.width}x{codec.height} is past the limit of {limits.MAX_PIXELS:,} pixels a frame"
            )
        # FFmpeg forgets a size past `max_pixels`. Only a broadcast may state its size late.
        if not codec.width and kind not in ("mpegts", "mpeg"):
            raise self.error(
                f"its picture is damaged or past the limit of {limits.MAX_PIXELS:,} pixels a frame"
            )
        codec.options = {"max_pixels": str(limits.MAX_PIXELS)}
        self.check_length(stated_duration(container) or 0)
        return stream

    def check_length(self, seconds: float) -> None:
        if seconds > limits.MAX_SECONDS:
            hours = limits.MAX_SECONDS // 3600
            raise self.error(
                f"its duration of {seconds / 3600:,.1f} hours is past the limit of {hours} hours"
            )


@contextmanager
def video_file(source: Source) -> Iterator[VideoFile]:
    with local_file(source) as path:
        yield VideoFile(path, str(source))


def stated_duration(container: InputContainer) -> float | None:
    """The length in the header, which covers the sound too. None where FFmpeg could only guess."""
    if not container.duration or container.duration < 0 or container.duration_estimation_method != "stream":
        return None
    if container.format.name == "avi" and container.streams[0].frames == _AVI_UNKNOWN_FRAMES:
        return None
    return container.duration / av.time_base


def sound_stream(container: InputContainer) -> av.AudioStream | None:
    """The track a player would choose, of those that can be decoded."""
    streams = [stream for stream in container.streams.audio if stream.codec_context is not None]
    return max(streams, key=lambda stream: bool(stream.disposition & Disposition.default), default=None)


def probe(source: Source) -> VideoInfo:
    """Read the header and the first frame. Damage further on shows only when the video is read."""
    with video_file(source) as file, file.open() as (container, stream):
        try:
            frame = next(container.decode(stream))
        except av.FFmpegError, StopIteration:
            raise file.damage(0, None) from None
        sound = sound_stream(container)
        duration = stated_duration(container)
        if stream.duration and (duration or container.duration_estimation_method == "pts"):
            duration = float(stream.duration * stream.time_base)
        width, height = display_size(frame, float(stream.sample_aspect_ratio or 1))
        return VideoInfo(duration, width, height, sound is not None, _browser_plays(file, stream, sound))


def _browser_plays(file: VideoFile, stream: av.VideoStream, sound: av.AudioStream | None) -> bool:
    head = file.head()
    if head[4:8] == b"ftyp" and head[8:10] != b"qt":
        video_codecs, audio_codecs = _BROWSER_CODECS["mp4"]
    elif b"webm" in head[:64]:
        video_codecs, audio_codecs = _BROWSER_CODECS["webm"]
    else:
        return False
    return (
        stream.codec_context.codec.canonical_name in video_codecs
        and stream.codec_context.pix_fmt in ("yuv420p", "yuvj420p")
        and (sound is None or sound.codec_context.codec.canonical_name in audio_codecs)
    )
