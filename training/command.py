"""What the commands in this folder share."""

import argparse
import logging
import sys
from collections.abc import Callable
from typing import NoReturn

from densecap_hf.cli.console import quieten_libraries, report
from densecap_hf.errors import DenseCapError


def add_recipe_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", help="a JSON file; see docs/training.md")
    parser.add_argument(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="such as stages.ranker.epochs=3",
    )


def run_command(main: Callable[[], int]) -> NoReturn:
    """Exit with the status of `main`, showing the log, and what a user can mend as one line."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("training").setLevel(logging.INFO)
    quieten_libraries()
    try:
        sys.exit(main())
    except (DenseCapError, OSError) as error:
        report(error)
        sys.exit(1)
    except KeyboardInterrupt:
        report("interrupted")
        sys.exit(130)
