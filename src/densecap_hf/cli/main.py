"""Parses the command line, runs a subcommand, and turns what a user can mend into one line."""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Sequence

from densecap_hf import cli
from densecap_hf.errors import DenseCapError


def run(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="densecap")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(cli.__path__):
        module = importlib.import_module(f"{cli.__name__}.{found.name}")
        if hasattr(module, "add_parser"):
            module.add_parser(subparsers)
    args = parser.parse_args(argv)
    try:
        return args.run(args)
    except DenseCapError as error:
        print(f"densecap: {error}", file=sys.stderr)
        return 1
