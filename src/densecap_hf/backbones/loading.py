"""Loading a backbone's files: quietly, from safetensors, and never with made-up weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, PreTrainedModel
from transformers.utils import logging

from densecap_hf.errors import CheckpointError

_PUBLIC_WEIGHTS = {
    "motion": "https://github.com/hassony2/kinetics_i3d_pytorch/raw/master/model/model_rgb.pth",
    "audio": "https://github.com/harritaylor/torchvggish/releases/download/v0.1/vggish-10086976.pth",
}


def no_weights(kind: str, name: str | None, cause: str) -> CheckpointError:
    remedy = "name an image encoder on the Hub, such as microsoft/resnet-50, or a folder that holds one"
    if url := _PUBLIC_WEIGHTS.get(kind):
        command = f"python training/convert_backbone.py {url.rpartition('/')[2]} FOLDER"
        remedy = f"download {url}, run `{command}` and name that folder"
    return CheckpointError(f"{name or kind}: no weights for the {kind} backbone ({cause}); {remedy}")


@contextmanager
def loading(kind: str, name: str) -> Iterator[None]:
    """Hides the report of the weights that a backbone leaves out, and makes any failure one line."""
    if Path(name).is_file():
        raise no_weights(kind, name, "it is a file, not a model's folder")
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda factory, args, kwargs: factory(*args, **{**kwargs, "disable": True}))
    try:
        yield
    except CheckpointError:
        raise
    except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
        cause = str(error).strip().split("\n")[0].split(". ")[0].rstrip(".")
        if isinstance(error, OSError) and not Path(name).is_dir():
            cause = f"there is no such folder, and the Hub gave no such model: {cause}"
        raise no_weights(kind, name, cause) from error
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)


def load_weights(model_class: Any, kind: str, name: str, **options: Any) -> PreTrainedModel:
    model, report = model_class.from_pretrained(
        name, dtype=torch.float32, use_safetensors=True, output_loading_info=True, **options
    )
    if missing := sorted(key for key in report["missing_keys"] if not key.endswith("num_batches_tracked")):
        raise no_weights(kind, name, f"{len(missing)} tensors are missing, such as {missing[0]}")
    return model.eval().requires_grad_(False)


def load_converted(model_class: Any, kind: str, name: str) -> PreTrainedModel:
    with loading(kind, name):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        if not isinstance(config, model_class.config_class):
            raise no_weights(kind, name, f"it holds a {config.model_type} model")
        return load_weights(model_class, kind, name, config=config)
