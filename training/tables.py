"""Print the report's tables for a recipe's checkpoint, with video-blind baselines beside each.

python -m training.tables training/recipes/paper.json
"""

import argparse
import json
import logging
from collections.abc import Iterator, Sequence
from typing import Any

from accelerate import Accelerator

from densecap_hf.errors import InputError
from densecap_hf.metrics import Scorer
from densecap_hf.metrics.proposals import check_tious
from densecap_hf.metrics.tables import aligned
from densecap_hf.pipeline import DenseCaptionPipeline, load_pipeline
from training.command import add_recipe_arguments, run_command
from training.data.annotations import load_annotations
from training.data.joining import join
from training.evaluation import figures
from training.evaluation.predictions import Predictor
from training.recipe import Recipe, load_recipe
from training.sources import open_store

logger = logging.getLogger("training")

_TITLES = {
    "proposals": "Proposals, mean over tIoU {tious}",
    "true_segments": "Captions on true segments",
    "predicted_events": "Captions on predicted events, {protocol} protocol, mean over tIoU {tious}",
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_recipe_arguments(parser)
    parser.add_argument("--model", help="a Hub id or a folder (default: the recipe's output)")
    parser.add_argument("--device", help="such as cpu or cuda:1")
    parser.add_argument(
        "--split",
        choices=["train", "validation", "test"],
        help="default: test if there is one, or validation",
    )
    parser.add_argument("--tiou", type=float, nargs="+", default=[0.3, 0.5, 0.7])
    parser.add_argument("--protocol", type=int, choices=[2018, 2021], default=2018)
    parser.add_argument("--json", action="store_true", help="print JSON, with a result a data source")
    args = parser.parse_args(argv)
    recipe, tious = load_recipe(args.recipe, args.set), check_tious(args.tiou)
    if all(source.simulation for source in recipe.data):
        raise InputError(f'{args.recipe}: scores need real videos, and no source has "videos" or "features"')
    captioner = load_pipeline(args.model or recipe.output, args.device)
    with Scorer() as scorer:
        results = list(evaluate(recipe, captioner, scorer, args.split, tious, args.protocol))
    if not results:
        raise InputError(f"{args.recipe}: no source of real videos has a {args.split or 'validation'} split")
    print(json.dumps(results, indent=2) if args.json else "\n\n".join(map(render, results)))
    return 0


def evaluate(
    recipe: Recipe,
    captioner: DenseCaptionPipeline,
    scorer: Scorer,
    split: str | None,
    tious: Sequence[float],
    protocol: int,
) -> Iterator[dict[str, Any]]:
    """A result for each source that has the split. Whole clips have no events to find, so just one table."""
    settings, accelerator = captioner.model.config.feature_settings, Accelerator()
    for index, source in enumerate(recipe.data):
        splits = {} if source.simulation else load_annotations(source.annotations)
        name = split or ("test" if "test" in splits else "validation")
        if name not in splits:
            logger.warning("%s: not scored, as it has no real videos in a %s split", source.name, name)
            continue
        wanted = {key: splits[key] for key in (name, f"{name}_2") if key in splits}
        store = open_store(recipe, index, wanted, settings, accelerator)
        truths = [join(rows, store, f"{source.name} {key}").to_list() for key, rows in wanted.items()]
        sentences = [text for video in splits["train"]["sentences"] for event in video for text in event]
        predictor = Predictor(captioner, figures.constant_sentence(sentences, truths))
        tables = {"true_segments": figures.true_segments(predictor, store, truths, scorer)}
        if any(row["spans"] != [[0, row["duration"]]] for row in truths[0]):
            tables["proposals"], tables["predicted_events"] = figures.predicted_events(
                predictor, store, truths, scorer, tious, protocol
            )
        videos = {"videos": len(truths[0]), "annotated": len(splits[name])}
        rules = {"tious": list(tious), "protocol": protocol, "constant": predictor.constant}
        yield {"name": source.name, "split": name, **videos, **rules, **tables}


def render(result: dict[str, Any]) -> str:
    blocks = ["{name}, {split}: {videos:,} of {annotated:,} videos. Scores are times 100.".format(**result)]
    for key, title in _TITLES.items():
        if table := result.get(key):
            rows = [[name, *map(_cell, row.values())] for name, row in table.items()]
            heading = title.format(protocol=result["protocol"], tious=" ".join(map(str, result["tious"])))
            blocks.append(f"{heading}\n{aligned([['', *next(iter(table.values()))], *rows])}")
    return "\n\n".join([*blocks, f"The blind systems' sentence: {result['constant']!r}"])


def _cell(value: float | Sequence[float]) -> str:
    return f"{value:.2f}" if isinstance(value, float | int) else "{:.1f} to {:.1f}".format(*value)


if __name__ == "__main__":
    run_command(main)
