"""Train a checkpoint: `accelerate launch training/train.py training/recipes/NAME.json`.

The same command resumes an interrupted run.
"""

import argparse
from collections.abc import Sequence

from training.command import run_command
from training.recipe import load_recipe
from training.run import STAGES, train


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", help="a JSON file; see docs/training.md")
    parser.add_argument("--stages", nargs="+", choices=STAGES, help="run these alone (default: all)")
    parser.add_argument(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="such as stages.ranker.epochs=3",
    )
    args = parser.parse_args(argv)
    train(load_recipe(args.recipe, args.set), args.stages)
    return 0


if __name__ == "__main__":
    run_command(main)
