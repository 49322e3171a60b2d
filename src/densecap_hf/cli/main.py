"""Parses the command line, runs a subcommand, and turns what a user can mend into one line."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import NoReturn

from densecap_hf.cli import caption, demo, publish, score
from densecap_hf.cli.console import report
from densecap_hf.errors import DenseCapError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        report(f"{message} (see `{self.prog} --help`)")
        raise SystemExit(2)


def run(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="densecap", description="Find the events in a video and write a sentence for each.")
    parser.add_argument("--version", action="version", version=version("densecap-hf"))
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND", title="commands")
    for command in (caption, score, demo, publish):
        command.add_parser(subparsers)
    args = parser.parse_args(argv)
    try:
        return args.run(args)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python's last flush would fail on the pipe again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (DenseCapError, OSError) as error:
        report(error)
        return 1
    except KeyboardInterrupt:
        report("interrupted")
        return 130
