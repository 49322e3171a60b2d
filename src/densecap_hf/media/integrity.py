"""Finding where a file breaks off or is garbled. FFmpeg reads on past both without a word."""

from pathlib import Path
from typing import BinaryIO

import av
import numpy as np

_SEGMENT, _CLUSTER, _CUES, _TAGS = 0x18538067, 0x1F43B675, 0x1C53BB6B, 0x1254C367
_MATROSKA_IDS = (
    {0x1A45DFA3, _SEGMENT, _CLUSTER, _CUES, _TAGS, 0x114D9B74, 0x1549A966, 0x1654AE6B, 0x1043A770, 0x1941A469}
    # Within a cluster, and padding.
    | {0xA3, 0xA0, 0xE7, 0xA7, 0xAB, 0xAF, 0x5854, 0xBF, 0xEC}
)


def first_break(path: Path, format_name: str) -> int | None:
    """The offset at which the container's structure stops making sense, if there is one."""
    checks = {"mov": _mp4, "matroska": _matroska, "avi": _avi, "mpegts": _transport_stream, "gif": _gif}
    if (check := checks.get(format_name.split(",")[0])) is None:
        return None
    with path.open("rb") as file:
        return check(file, path.stat().st_size)


def nal_prefix_size(codec: av.CodecContext) -> int:
    """How many bytes state the length of each unit in an H.264 or HEVC packet; 0 where none do."""
    position = {"h264": 4, "hevc": 21}.get(codec.name)
    header = codec.extradata or b""
    return (header[position] & 3) + 1 if position and len(header) > position and header[0] == 1 else 0


def units_fill(packet: av.Packet, prefix_size: int) -> bool:
    """Whether the lengths add up: a check on the packets that are never decoded, too."""
    data, position = memoryview(packet), 0
    if data[:4] == b"\0\0\0\1":  # Some muxers leave start codes in place of lengths.
        return True
    while position + prefix_size < len(data):
        length = int.from_bytes(data[position : position + prefix_size])
        if length == 0 and not any(data[position : position + 32]):
            return position > 0  # Cameras pad packets with zeros.
        position += prefix_size + length
    return position <= len(data)


def _mp4(file: BinaryIO, size: int) -> int | None:
    position = 0
    while position + 8 <= size:
        file.seek(position)
        header = file.read(16)
        length = int.from_bytes(header[:4])
        if length == 1:
            length = int.from_bytes(header[8:])
        if length < 8:
            break
        position += length
        # Phones append data of their own, so only these boxes have to be whole.
        if position > size and header[4:8] in (b"mdat", b"moof", b"moov"):
            return size
    return None


def _matroska(file: BinaryIO, size: int) -> int | None:
    position, end = 0, None
    while position < min(size, end or size):
        file.seek(position)
        header = file.read(12).ljust(12, b"\0")
        id_size = 9 - header[0].bit_length()
        length_size = 9 - header[id_size].bit_length()
        element = int.from_bytes(header[:id_size])
        if element not in _MATROSKA_IDS or length_size > 8:
            return position
        unknown = (1 << 7 * length_size) - 1
        length = int.from_bytes(header[id_size : id_size + length_size]) & unknown
        position += id_size + length_size
        if element == _SEGMENT and length not in (0, unknown):
            end = position + length
        if element not in (_SEGMENT, _CLUSTER):
            position += length
    return size if max(position, end or 0) > size else None


def _avi(file: BinaryIO, size: int) -> int | None:
    length = int.from_bytes(file.read(8)[4:], "little")
    return size if size < length < 0xFFFFFFFF else None


def _gif(file: BinaryIO, size: int) -> int | None:
    file.seek(max(0, size - 1024))
    return None if file.read().rstrip(b"\0\r\n ").endswith(b"\0;") else size


def _transport_stream(file: BinaryIO, size: int) -> int | None:
    head = file.read(2048)
    for length, prefix in ((188, 0), (192, 4), (204, 0)):
        for start in range(length):
            if head[start + prefix :: length].startswith(b"GGGG"):
                file.seek(start)
                while block := file.read(length * 4096):
                    lost = np.flatnonzero(np.frombuffer(block, np.uint8)[prefix::length] != ord("G"))
                    if len(lost):
                        return file.tell() - len(block) + int(lost[0]) * length
                return size if (size - start) % length else None
    return None
