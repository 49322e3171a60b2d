"""`densecap caption`: its options. The work is in `batch`."""

import argparse

from densecap_hf.cli.console import report
from densecap_hf.cli.options import add_model_options, positive_int
from densecap_hf.demo.samples import sample_video


def add_parser(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    summary = "write timed captions for videos"
    parser = subparsers.add_parser("caption", help=summary, description=f"{summary.capitalize()}.")
    parser.add_argument(
        "videos",
        nargs="*",
        metavar="VIDEO_OR_FOLDER",
        help="files, folders or http(s) URLs (default: a sample)",
    )
    add_model_options(parser)
    parser.add_argument(
        "--select",
        choices=["story", "ranked"],
        default="story",
        help="story: in time order, without overlaps (default); ranked: the best scores first",
    )
    parser.add_argument(
        "--top-k", type=positive_int, metavar="N", help="keep at most N events (default for ranked: 10)"
    )
    parser.add_argument(
        "--segments", metavar="ANNOTATIONS.json", help="caption these spans; a video's id is its file's stem"
    )
    parser.add_argument(
        "--format",
        choices=["text", "json", "activitynet", "vtt", "srt", "html"],
        help="default: what --output's suffix says, or else text",
    )
    parser.add_argument(
        "--output", metavar="PATH", help="a file, or a folder for one file a video (default: standard output)"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from densecap_hf.cli.batch import Batch

    if not args.videos:
        args.videos = [str(sample_video())]
        report("no video named, so captioning a sample that comes with gradio")
    return Batch(args).run()
