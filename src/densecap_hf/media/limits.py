"""What a video may ask of the machine. All are well above real use; docs/videos.md lists them."""

MAX_PIXELS = 8192 * 4352  # the largest picture of H.264, HEVC and AV1
MAX_SECONDS = 24 * 3600
MAX_FRAMES = 10_000_000
# Work grows with the length, so a handful of frames may not stand for hours.
SPARSE_SECONDS = 3600
MIN_FRAMES_A_MINUTE = 1

MAX_DOWNLOAD_BYTES = 4 * 2**30
MAX_SILENCE_SECONDS = 30
MAX_DOWNLOAD_SECONDS = 1800
