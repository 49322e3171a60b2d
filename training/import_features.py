"""Import features that were extracted elsewhere into a store.

python -m training.import_features sub_activitynet_v1-3.c3d.hdf5 features/ --stride 8/30
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from densecap_hf.segments import SEGMENT_SECONDS
from training.command import run_command
from training.data.importing import import_features


def seconds(text: str) -> float:
    """A number, or frames over a frame rate."""
    frames, _, rate = text.partition("/")
    if float(rate or 1) == 0:
        raise ValueError(text)
    return float(frames) / float(rate or 1)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path, help="a folder with a .npy file a video, or an HDF5 file")
    parser.add_argument("store", type=Path, help="the folder for the features")
    parser.add_argument("--stride", type=seconds, required=True, help="seconds between rows: 0.5, or 16/30")
    parser.add_argument("--segment-seconds", type=seconds, default=SEGMENT_SECONDS, help="default: 64/30")
    parser.add_argument("--kind", choices=["image", "motion", "audio"], default="motion")
    parser.add_argument("--key", help="the array to read, where a video's HDF5 group has several")
    args = parser.parse_args(argv)
    store, failures = import_features(
        args.source, args.store, args.stride, args.segment_seconds, args.kind, args.key
    )
    print(f"{args.store}: features of {len(store.ids):,} videos, {store.settings.dim:,} dimensions")
    return 1 if failures else 0


if __name__ == "__main__":
    run_command(main)
