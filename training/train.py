"""Train a checkpoint: `accelerate launch training/train.py training/recipes/NAME.json`.

The same command resumes an interrupted run.
"""

import argparse
from collections.abc import Sequence

from training.command import add_recipe_arguments, run_command
from training.plan import STAGES
from training.recipe import load_recipe
from training.run import train


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_recipe_arguments(parser)
    parser.add_argument("--stages", nargs="+", choices=STAGES, help="run these alone (default: all)")
    parser.add_argument(
        "--restart", action="store_true", help="begin the interrupted stage again, with its present settings"
    )
    args = parser.parse_args(argv)
    train(load_recipe(args.recipe, args.set), args.stages, args.restart)
    return 0


if __name__ == "__main__":
    run_command(main)
