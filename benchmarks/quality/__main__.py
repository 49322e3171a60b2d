"""Scores a checkpoint on real frames, beside baselines. docs/quality.md has the method."""

import argparse
import sys
from pathlib import Path

from benchmarks.quality.cache import cached_features
from benchmarks.quality.sets import Item, load_set
from benchmarks.quality.training_text import SIGLIP
from benchmarks.quality.trial import Trial
from densecap_hf.configuration import CAPTIONERS
from densecap_hf.errors import DenseCapError
from densecap_hf.features import FeatureExtractor
from densecap_hf.metrics import Scorer
from densecap_hf.pipeline import load_pipeline


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("--model", metavar="M", help="a Hub id or a folder (default: the shipped checkpoint)")
    parser.add_argument("--sets", nargs="+", choices=["A", "B", "C"], help="default: all that the split has")
    parser.add_argument(
        "--split", choices=["report", "fit"], default="report", help="fit: the clips that may be tuned on"
    )
    parser.add_argument(
        "--cache", type=Path, metavar="DIR", default=Path.home() / ".cache" / "densecap-quality"
    )
    parser.add_argument(
        "--captions", type=Path, metavar="FILE", help="default: captions-SPLIT.md in the cache"
    )
    parser.add_argument("--peer-clips", type=int, default=0, metavar="N", help="run SmolVLM2 on N clips of A")
    parser.add_argument("--ensemble-only", action="store_true", help="skip each captioner alone")
    parser.add_argument("--extract-only", action="store_true", help="fill the cache, and score nothing")
    args = parser.parse_args()
    args.sets = args.sets or (["A", "C"] if args.split == "fit" else ["A", "B", "C"])
    if args.split == "fit" and "B" in args.sets:
        parser.error("set B is for reporting only")
    return args


def peer_says(name: str, items: list[Item], args: argparse.Namespace) -> list[str]:
    if name != "A" or args.peer_clips <= 0:
        return []
    from benchmarks.quality.peer_captions import peer_captions

    return peer_captions([item.path for item in items[: args.peer_clips]], args.cache)


def main(args: argparse.Namespace) -> None:
    sets = {name: load_set(name, args.data, args.split, args.cache) for name in args.sets}
    if args.extract_only:
        extractor = load_pipeline(args.model).extractor if args.model else FeatureExtractor(SIGLIP)
        for name, items in sets.items():
            cached_features([item.path for item in items], extractor, args.cache)
            peer_says(name, items, args)
        return

    captioner, listings = load_pipeline(args.model), []
    with Scorer() as scorer:
        for name, items in sets.items():
            trial = Trial(name, items, captioner, scorer, args.data, args.cache)
            for table in trial.tables(() if args.ensemble_only else CAPTIONERS, peer_says(name, items, args)):
                print(table, flush=True)
            listings.append(trial.listing())
    path = args.captions or args.cache / f"captions-{args.split}.md"
    path.write_text("\n".join(listings), encoding="utf-8")
    print(f"Every caption is in {path}", file=sys.stderr)


if __name__ == "__main__":
    try:
        main(parse())
    except DenseCapError as error:
        sys.exit(str(error))
