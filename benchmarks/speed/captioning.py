"""The pipeline against its bare backbone, against the peer, and over many files."""

import os
from unittest.mock import patch

import torch

from benchmarks.peer import Peer
from benchmarks.speed.bench import Bench, Rows, counting_frames, seconds
from densecap_hf.backbones.image import ImageEncoder
from densecap_hf.media import probe
from densecap_hf.media.container import video_file
from densecap_hf.media.sampling import Needs, SegmentReader
from densecap_hf.segments import SEGMENT_SECONDS


def warm_call(bench: Bench) -> Rows:
    captioner, video = bench.captioner, bench.long_video
    with counting_frames(captioner) as embedded:
        features = captioner.extractor.extract(video)
    bare, story = bench.bare_seconds_a_frame * len(features.features), bench.warm_seconds
    for select in ("story", "ranked"):
        whole = story if select == "story" else seconds(captioner, video, select=select)
        after = seconds(captioner, features, select=select, repeats=3)
        yield {
            "select": select,
            "video": f"{features.duration:.0f} s",
            "frames embedded": f"{sum(embedded)} of {len(features.features)}",
            "warm call": f"{whole:.2f} s",
            "bare backbone": f"{bare:.2f} s",
            "call / bare": f"{whole / bare:.2f}",
            "proposals, beam search and selection": f"{after / whole:.1%}",
        }


def against_peer(bench: Bench) -> Rows:
    ours, peer, duration = bench.warm_seconds, Peer(bench.device), probe(bench.long_video).duration or 0
    if not bench.quick:
        peer.describe(bench.data / "videos/book.mkv", max_new_tokens=4)
    theirs = seconds(peer.describe, bench.long_video, max_new_tokens=4 if bench.quick else 128)
    yield {
        "video": f"{duration:.0f} s",
        "peer": f"{theirs:.1f} s ({len(peer.frame_times(duration))} frames, {peer.dtype})",
        "warm call": f"{ours:.2f} s ({bench.encoder.precision})",
        "peer / call": f"{theirs / ours:.1f}",
    }


def precision(bench: Bench) -> Rows:
    """The chosen precision against float32, on the first sampled frame of each of many clips."""
    fast, inputs = bench.encoder, []
    with patch.dict(os.environ, DENSECAP_PRECISION="float32"):
        plain = ImageEncoder(bench.captioner.model.config.feature_settings.backbones[0].name, bench.device)
    for clip in bench.clips[-2 if bench.quick else -48 :]:
        with video_file(clip) as file:
            inputs.append(fast.prepare(next(SegmentReader(file, SEGMENT_SECONDS).samples(Needs()))))
    batches = [inputs[start : start + fast.batch_size] for start in range(0, len(inputs), fast.batch_size)]
    plain.embed(inputs[:1])

    def embed(encoder: ImageEncoder) -> tuple[torch.Tensor, float]:
        parts: list[torch.Tensor] = []
        taken = seconds(lambda: parts.extend(encoder.embed(batch).float().cpu() for batch in batches))
        return torch.cat(parts), taken / len(inputs)

    (found, fast_time), (exact, plain_time) = embed(fast), embed(plain)
    cosines, mean = torch.cosine_similarity(found, exact), exact.mean(dim=0)
    yield {
        "precision": fast.precision,
        "frames": len(inputs),
        "a frame": f"{1000 * fast_time:.0f} ms",
        "in float32": f"{1000 * plain_time:.0f} ms",
        "speed-up": f"{plain_time / fast_time:.2f}",
        "cosine to float32 (least)": f"{cosines.mean():.4f} ({cosines.min():.4f})",
        "with the mean frame taken off": f"{torch.cosine_similarity(found - mean, exact - mean).mean():.4f}",
    }


def folder(bench: Bench) -> Rows:
    captioner, clips = bench.captioner, bench.clips[: 2 if bench.quick else 12]
    with counting_frames(captioner) as embedded:
        together = seconds(captioner, clips)
    apart = sum(seconds(captioner, clip) for clip in clips)
    yield {
        "clips": len(clips),
        "frames embedded": sum(embedded),
        "one call": f"{together:.1f} s",
        "a call each": f"{apart:.1f} s",
        "one call / a call each": f"{together / apart:.2f}",
        "one call / bare backbone": f"{together / (bench.bare_seconds_a_frame * sum(embedded)):.2f}",
    }
