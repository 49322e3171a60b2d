"""Measure speed and memory, and print a Markdown table for each part. Use an otherwise idle machine."""

import argparse
import os
from pathlib import Path

import torch

from benchmarks.speed import captioning, formats, length, tools
from benchmarks.speed.bench import Bench

PARTS = {
    "warm": captioning.warm_call,
    "precision": captioning.precision,
    "cli": tools.command_line,
    "formats": formats.large_formats,
    "folder": captioning.folder,
    "length": length.scaling,
    "extraction": tools.extraction,
    "demo": tools.demo,
    "peer": captioning.against_peer,
}


def main() -> None:
    shared = os.environ.get("DENSECAP_SHARED")
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=PARTS, default=list(PARTS), metavar="NAME", help=", ".join(PARTS)
    )
    parser.add_argument(
        "--data",
        type=Path,
        default=shared and Path(shared, "data"),
        required=not shared,
        help="the folder that holds videos/ and msrvtt/clips/ (default: $DENSECAP_SHARED/data)",
    )
    parser.add_argument(
        "--cache", type=Path, default=Path.home() / ".cache/densecap-speed", help="for generated videos"
    )
    parser.add_argument("--model", help="default: the packaged checkpoint")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, only to see that a part runs")
    args = parser.parse_args()

    bench = Bench(args.data, args.cache, args.model, torch.device(args.device), args.quick)
    cpu = torch.cpu.get_capabilities()["cpu_name"]
    device = torch.cuda.get_device_name(bench.device) if bench.device.type == "cuda" else bench.device.type
    print(f"{cpu}, {torch.get_num_threads()} threads, device {device}, torch {torch.__version__}")
    for name in args.only:
        print(f"\n## {name}\n")
        for index, row in enumerate(PARTS[name](bench)):
            if index == 0:
                print(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
            print(f"| {' | '.join(map(str, row.values()))} |", flush=True)


if __name__ == "__main__":
    main()
