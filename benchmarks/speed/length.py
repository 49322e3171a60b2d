"""Twelve minutes against two hours, each in a fresh process. Reading its peak memory needs Linux."""

import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from fractions import Fraction
from itertools import cycle
from pathlib import Path
from typing import Any

import av
import numpy as np

from benchmarks.speed.bench import Bench, Rows, counting_frames
from densecap_hf.files import atomic
from densecap_hf.media import thumbnails

FPS, HOLD_SECONDS = 2, 10


def scaling(bench: Bench) -> Rows:
    first = None
    for minutes in (1, 2) if bench.quick else (12, 120):
        fresh = Bench(bench.data, bench.cache, bench.model, bench.device, bench.quick)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            run = pool.submit(_caption, fresh, generate(bench, minutes)).result()
        first = first or run
        starts, lengths = np.array(run["events"]).T
        quarters = [lengths[starts // (15 * minutes) == quarter] for quarter in range(4)]
        yield {
            "video": f"{minutes} min",
            "frames embedded": run["embedded"],
            "warm call": f"{run['seconds']:.1f} s ({run['seconds'] / first['seconds']:.1f}x)",
            "peak memory": f"{run['peak']:.0f} MB ({run['peak'] / first['peak']:.2f}x)",
            "held afterwards": f"{run['held']:.0f} MB",
            "events": len(lengths),
            "median event by quarter": ", ".join(f"{np.median(part):.0f}" for part in quarters if len(part))
            + " s",
            "longest": f"{lengths.max():.0f} s",
        }


def _caption(bench: Bench, path: Path) -> dict[str, Any]:
    with counting_frames(bench.captioner) as embedded:
        start = time.perf_counter()
        events = bench.captioner(path)
        taken = time.perf_counter() - start
    # Unlike getrusage's, this peak does not start from the parent's.
    memory = dict(re.findall(r"(Vm\w+):\s+(\d+) kB", Path("/proc/self/status").read_text()))
    return {
        "seconds": taken,
        "embedded": sum(embedded),
        "peak": int(memory["VmHWM"]) * 1024 / 1e6,
        "held": int(memory["VmRSS"]) * 1024 / 1e6,
        "events": [(event["start"], event["end"] - event["start"]) for event in events],
    }


def generate(bench: Bench, minutes: int) -> Path:
    """Scenes of 20 to 60 s, each a real clip of which one frame after another is held for 10 s."""
    path = bench.cache / f"scenes-{minutes}min.mp4"
    if path.exists():
        return path
    random, count = np.random.default_rng(0), minutes * 60 * FPS
    pictures = (
        picture
        for clip in cycle(bench.clips)
        for picture in thumbnails(clip, (1 + np.arange(random.integers(2, 7)) / 2).tolist(), 180)
    )
    with atomic(path) as temporary, av.open(temporary, "w", format="mp4") as output:
        stream = output.add_stream("libx264", FPS, {"preset": "veryfast", "crf": "20"})
        stream.codec_context.width, stream.codec_context.height = 320, 180
        for index in range(count):
            if index % (HOLD_SECONDS * FPS) == 0:
                frame = av.VideoFrame.from_image(next(pictures)).reformat(320, 180, "yuv420p")
            frame.pts, frame.time_base = index, Fraction(1, FPS)
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return path
