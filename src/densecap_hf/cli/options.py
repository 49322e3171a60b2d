"""Options that several commands share."""

import argparse


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="M", help="a Hub id or a folder (default: the shipped checkpoint)")
    parser.add_argument(
        "--device", metavar="D", help="such as cpu, cuda:1 or mps (default: the fastest here)"
    )


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)
