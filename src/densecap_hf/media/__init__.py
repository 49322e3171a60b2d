"""From a file or URL to timed pictures and sound. The only package that knows PyAV; it needs no torch."""

from densecap_hf.media.container import VideoInfo, probe
from densecap_hf.media.previews import thumbnails, write_preview
from densecap_hf.media.sources import VIDEO_SUFFIXES, Source, find_videos, is_url

__all__ = [
    "VIDEO_SUFFIXES",
    "Source",
    "VideoInfo",
    "find_videos",
    "is_url",
    "probe",
    "thumbnails",
    "write_preview",
]
