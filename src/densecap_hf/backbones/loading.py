"""Loading a backbone's files: quietly, from safetensors, and never with made-up weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import PreTrainedModel
from transformers.utils import logging

from densecap_hf.errors import CheckpointError

_CONVERT = "convert it with `python training/convert_backbone.py {} FILE FOLDER` and name that folder"
_WHERE_TO_GET = {
    "image": "name an image encoder on the Hub, such as microsoft/resnet-50, or a folder that holds one",
    "motion": "download https://github.com/hassony2/kinetics_i3d_pytorch/raw/master/model/model_rgb.pth, "
    + _CONVERT.format("i3d"),
    "audio": "download https://github.com/harritaylor/torchvggish/releases/download/v0.1/vggish-10086976.pth, "
    + _CONVERT.format("vggish"),
}


def no_weights(kind: str, name: str | None, cause: str) -> CheckpointError:
    return CheckpointError(f"{name}: no weights for the {kind} backbone ({cause}); {_WHERE_TO_GET[kind]}")


@contextmanager
def loading(kind: str, name: str) -> Iterator[None]:
    """Hides the report of the weights that a backbone leaves out, and makes any failure one line."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda factory, args, kwargs: factory(*args, **{**kwargs, "disable": True}))
    try:
        yield
    except CheckpointError:
        raise
    except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
        raise no_weights(kind, name, str(error).strip().split("\n")[0].split(". ")[0].rstrip(".")) from error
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
