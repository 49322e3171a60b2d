"""What the small video language model says of each clip."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from tqdm import tqdm

from benchmarks.peer import PEER, Peer
from benchmarks.quality.cache import cached_json, entry

PROMPT = "Describe this video in one short sentence."
MAX_NEW_TOKENS = 40


def peer_captions(clips: Sequence[Path], folder: Path) -> list[str]:
    peer = cache(Peer)

    def describe(clip: Path) -> str:
        return peer().describe(clip, PROMPT, MAX_NEW_TOKENS)

    settings = [PEER, PROMPT, MAX_NEW_TOKENS]
    return [
        cached_json(entry(folder / "peer", clip.read_bytes(), settings, ".json"), partial(describe, clip))
        for clip in tqdm(clips, "peer", unit="clip")
    ]
