"""`densecap score`."""

import argparse
import json

from densecap_hf.cli.console import report
from densecap_hf.cli.options import positive_int
from densecap_hf.errors import InputError

_EVENT_OPTIONS = ("protocol", "tious", "max_proposals", "soda")


def add_parser(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    summary = "score a submission as the official evaluators do"
    parser = subparsers.add_parser("score", help=summary, description=f"{summary.capitalize()}.")
    parser.add_argument("submission", metavar="SUBMISSION.json", help="in the ActivityNet challenge's format")
    parser.add_argument(
        "--references",
        nargs="+",
        required=True,
        metavar="ANNOTATIONS.json",
        help="such as val_1.json val_2.json",
    )
    parser.add_argument(
        "--true-segments",
        action="store_true",
        help="score captions of the references' own spans, as one corpus",
    )
    parser.add_argument("--per-video", action="store_true", help="add each video's scores")
    parser.add_argument("--intervals", action="store_true", help="add 95%% bootstrap intervals over videos")
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")

    events = parser.add_argument_group("predicted events", argument_default=argparse.SUPPRESS)
    events.add_argument(
        "--protocol", type=int, choices=[2018, 2021], help="the evaluator's year (default: 2018)"
    )
    events.add_argument(
        "--tiou",
        dest="tious",
        type=float,
        nargs="+",
        metavar="T",
        help="thresholds (default: 0.3 0.5 0.7 0.9)",
    )
    events.add_argument(
        "--max-proposals",
        type=positive_int,
        metavar="N",
        help="use each video's first N events (default: 1000)",
    )
    events.add_argument(
        "--soda",
        choices=["mean", "merged", "best", "none"],
        help="SODA_c: the files' mean (default), their events merged, each video's best, or none",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from densecap_hf.annotations import read_annotations, read_submission
    from densecap_hf.metrics import Scorer
    from densecap_hf.metrics.tables import score_table, video_table

    options = {name: getattr(args, name) for name in _EVENT_OPTIONS if name in args}
    if args.true_segments and options:
        raise InputError("--protocol, --tiou, --max-proposals and --soda do not apply to --true-segments")
    submission = read_submission(args.submission)
    references = [read_annotations(path) for path in args.references]
    with Scorer() as scorer:
        if args.true_segments:
            result = scorer.true_segments(submission, references)
        else:
            result = scorer.events(submission, references, **options)

    scores = result.scores
    if args.intervals:
        scores["intervals"] = result.intervals()
    if args.per_video:
        scores["per_video"] = result.per_video
    for note in result.notes:
        report(note)
    if args.json:
        print(json.dumps(scores, indent=2))
    else:
        if args.per_video:
            print(video_table(scores["per_video"]), end="\n\n")
        print(score_table(scores))
    return 0
