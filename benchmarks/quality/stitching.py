"""Joins trimmed clips into one video file, whose true boundaries are therefore known."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, islice, pairwise
from pathlib import Path

import av
import numpy as np

from densecap_hf.events import Span
from densecap_hf.files import atomic

CLIPS = (2, 8)
SECONDS = (4, 16)


@dataclass(frozen=True)
class Piece:
    clip: Path
    first_frame: int
    frames: int
    rate: Fraction


def plan(clips: Sequence[Path], random: np.random.Generator) -> list[Piece]:
    """Distinct clips, each trimmed at both ends to a random number of frames."""
    pieces = []
    for index in random.choice(len(clips), random.integers(*CLIPS, endpoint=True), replace=False):
        with av.open(clips[index]) as source:
            available, rate = source.streams.video[0].frames, source.streams.video[0].average_rate
        assert rate is not None
        shortest, longest = (min(available, round(seconds * rate)) for seconds in SECONDS)
        frames = int(random.integers(shortest, longest, endpoint=True))
        pieces.append(
            Piece(clips[index], int(random.integers(available - frames, endpoint=True)), frames, rate)
        )
    return pieces


def spans_of(pieces: Sequence[Piece]) -> list[Span]:
    """Every piece is played at the first one's rate."""
    ends = accumulate((piece.frames for piece in pieces), initial=0)
    return list(pairwise(float(frame / pieces[0].rate) for frame in ends))


def stitch(pieces: Sequence[Piece], path: Path) -> None:
    # One thread makes the file the same on every run. Key frames ignore the cuts, so they give none away.
    options = {"crf": "18", "preset": "veryfast", "threads": "1", "sc_threshold": "0"}
    with atomic(path) as temporary, av.open(temporary, "w", format="mp4") as output:
        stream, written = output.add_stream("libx264", pieces[0].rate, options), 0
        for piece in pieces:
            with av.open(piece.clip) as source:
                for frame in islice(
                    source.decode(video=0), piece.first_frame, piece.first_frame + piece.frames
                ):
                    if not written:
                        stream.codec_context.width, stream.codec_context.height = frame.width, frame.height
                    # A decoded frame remembers its picture type, which the encoder would copy.
                    picture = av.VideoFrame.from_ndarray(frame.to_ndarray(format="yuv420p"), format="yuv420p")
                    picture.pts, picture.time_base = written, 1 / pieces[0].rate
                    output.mux(stream.encode(picture))
                    written += 1
        output.mux(stream.encode(None))
