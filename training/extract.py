"""Extract the features of a folder of videos into a store. Run it again to resume.

python -m training.extract videos/ features/ --image microsoft/resnet-50
accelerate launch -m training.extract videos/ features/ --image microsoft/resnet-50
"""

import argparse
import math
from collections.abc import Sequence
from pathlib import Path

import torch
from accelerate import PartialState

from densecap_hf.cli.processes import PATIENCE
from densecap_hf.features import describe_backbone
from densecap_hf.segments import SEGMENT_SECONDS, FeatureSettings
from training.command import run_command
from training.data.extraction import KINDS, extract_videos, videos_by_id
from training.data.store import FeatureStore


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("videos", type=Path, help="a folder of videos; a video's id is its file's stem")
    parser.add_argument("store", type=Path, help="the folder for the features")
    for kind in KINDS:
        parser.add_argument(f"--{kind}", metavar="NAME", help=f"the {kind} backbone: a Hub id or a folder")
    parser.add_argument("--segment-seconds", type=float, default=SEGMENT_SECONDS, help="default: 64/30")
    args = parser.parse_args(argv)
    names = {kind: name for kind in KINDS if (name := getattr(args, kind))}
    if not names:
        parser.error("name at least one backbone, such as --image microsoft/resnet-50")
    if not 0.01 <= args.segment_seconds < math.inf:
        parser.error("--segment-seconds must be at least 0.01")

    videos = videos_by_id(args.videos)
    state = PartialState(cpu=not torch.accelerator.is_available(), timeout=PATIENCE)
    with state.main_process_first():
        backbones = tuple(describe_backbone(kind, name) for kind, name in names.items())
        store = FeatureStore.create(args.store, FeatureSettings(backbones, args.segment_seconds))
    failures = extract_videos(videos, store, state)
    state.print(f"{args.store}: features of {len(videos) - len(failures):,} of {len(videos):,} videos")
    state.destroy_process_group()
    return 1 if failures else 0


if __name__ == "__main__":
    run_command(main)
