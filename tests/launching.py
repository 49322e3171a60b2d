"""A small data set and recipe for training tests, and ways to run it.

Run as a script, `launching.py RECIPE FOLDER` trains and saves each process's gradients in the folder.
"""

import json
import os
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from accelerate import Accelerator, PartialState
from accelerate.state import AcceleratorState
from safetensors.torch import load_file

from densecap_hf.segments import Backbone, FeatureSettings, VideoFeatures
from training import train
from training.data.store import FeatureStore

ROOT = Path(__file__).parents[1]
SENTENCES = ["A dog runs.", "A woman sings a long song.", "Two men play tennis.", "The chef cuts an onion."]
SIZES = {"context": 8, "ranker": 16, "embedding": 16, "decoder": 24, "topics": 4, "dropout": 0.1}
PARTS = ["context", "ranker", "topic_predictor", "vanilla", "attention", "topic"]
PARTS += ["scst_vanilla", "scst_attention", "scst_topic"]
LAUNCH = [sys.executable, "-m", "accelerate.commands.launch"]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
ENVIRONMENT["CUDA_VISIBLE_DEVICES"] = ""


def scenes(video):
    """A video's two or three events, as `(seconds, index of the sentence)`."""
    return [(4 + 2 * ((video + event) % 2), (video + event * 3) % 4) for event in range(2 + video // 4 % 2)]


def write_annotations(path, videos, sentences=SENTENCES):
    content = {}
    for video in range(videos):
        seconds, kinds = zip(*scenes(video), strict=True)
        edges = np.cumsum([0, *seconds]).tolist()
        content[f"v_{video}"] = {
            "duration": edges[-1],
            "timestamps": np.column_stack([edges[:-1], edges[1:]]).tolist(),
            "sentences": [sentences[kind] for kind in kinds],
        }
    path.write_text(json.dumps(content))
    return str(path)


def write_recipe(folder, **changes):
    """Nine training videos, so that batches of four end in one of a single video, and three to validate."""
    store = FeatureStore.create(folder / "store", FeatureSettings((Backbone("motion", None, 12),), 2.0))
    random = np.random.default_rng(0)
    looks = random.normal(size=(len(SENTENCES), 12))
    for video in range(12):
        clean = np.concatenate([[looks[kind]] * (seconds // 2) for seconds, kind in scenes(video)])
        noisy = clean + 0.1 * random.normal(size=clean.shape)
        store.write(f"v_{video}", VideoFeatures.on_grid(noisy, 2 * len(clean), 2.0))
    annotations = {"train": write_annotations(folder / "events.json", 12), "holdout": 3}
    schedule = {"epochs": 2, "batch_size": 4, "learning_rate": 0.01}
    recipe = {
        "output": str(folder / "model"),
        "data": [{"annotations": annotations, "features": str(store.folder)}],
        "model": SIZES,
        "inference": {"max_words": 7},
        "stages": dict.fromkeys(PARTS[:6], schedule) | {"scst": schedule | {"meteor_weight": 0}},
        "save_every": 1,
    }
    (folder / "recipe.json").write_text(json.dumps(recipe | changes))
    return folder / "recipe.json"


def run(recipe, *settings, options=(), gpu=False):
    """The training command in this process, which it leaves as it found it.

    Tests compare its weights to the last bit, so it gets a GPU only when asked to.
    """
    AcceleratorState._reset_state(reset_partial_state=True)
    try:
        with patch("torch.accelerator.is_available", return_value=gpu):
            train.main([str(recipe), *options, *(f"--set={setting}" for setting in settings)])
    finally:
        AcceleratorState._reset_state(reset_partial_state=True)


def weights(checkpoint):
    return load_file(checkpoint / "model.safetensors")


def scores(checkpoint):
    return json.loads((checkpoint / "training.json").read_text())["scores"]


@contextmanager
def watching_gradients(stop_at=None):
    """Yield a list of each step's gradients, taken before clipping hides their scale."""
    steps, clip = [], Accelerator.clip_grad_norm_

    def record(accelerator, parameters, *args):
        if len(steps) == stop_at:
            raise KeyboardInterrupt
        steps.append([parameter.grad.clone() for parameter in parameters])
        return clip(accelerator, parameters, *args)

    with patch.object(Accelerator, "clip_grad_norm_", record):
        yield steps


if __name__ == "__main__":
    with watching_gradients() as gradients:
        train.main([sys.argv[1]])
    state = PartialState()
    torch.save(gradients, Path(sys.argv[2], f"{state.process_index}-of-{state.num_processes}.pt"))
