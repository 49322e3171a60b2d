"""`densecap demo`."""

import argparse
from importlib.util import find_spec

from densecap_hf.cli.console import quieten_libraries
from densecap_hf.cli.options import add_model_options, positive_int
from densecap_hf.demo.limits import Limits
from densecap_hf.demo.samples import INSTALL_HINT
from densecap_hf.errors import InputError


def add_parser(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    summary = "serve the demo in a browser"
    parser = subparsers.add_parser("demo", help=summary, description=f"{summary.capitalize()}.")
    parser.add_argument(
        "--port", type=positive_int, metavar="N", help="default: the first free one from 7860"
    )
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        help="0.0.0.0 lets anyone on the network in (default: this machine only)",
    )
    parser.add_argument(
        "--examples", nargs="+", default=[], metavar="VIDEO", help="default: gradio's samples"
    )
    parser.add_argument(
        "--max-mb",
        type=positive_int,
        default=Limits.max_megabytes,
        metavar="N",
        help="the largest upload (default: %(default)s)",
    )
    parser.add_argument(
        "--max-minutes",
        type=positive_int,
        default=int(Limits.max_seconds / 60),
        metavar="N",
        help="the longest video (default: %(default)s)",
    )
    add_model_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if find_spec("gradio") is None:
        raise InputError(f"the demo needs gradio: {INSTALL_HINT}")
    if args.port and args.port > 65535:
        raise InputError(f"--port {args.port}: ports end at 65535")
    from densecap_hf.demo.server import serve
    from densecap_hf.pipeline import load_pipeline

    quieten_libraries()
    limits = Limits(max_megabytes=args.max_mb, max_seconds=60 * args.max_minutes)
    serve(load_pipeline(args.model, args.device), args.host, args.port, args.examples, limits)
    return 0
