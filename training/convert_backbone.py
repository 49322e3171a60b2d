"""Convert the public I3D or VGGish weights to a backbone folder. docs/backbones.md says where they are."""

import argparse
import re
import sys
import zipfile
from pathlib import Path

import torch
from transformers import PreTrainedModel

from densecap_hf.backbones import I3DConfig, I3DModel, VGGishConfig, VGGishModel
from densecap_hf.errors import CheckpointError
from training.unzipped_weights import read_unzipped

# Applied in order, these bring the names of both public I3D files to ours.
_I3D_RENAMES = [
    (r"\.bn\.", ".batch3d."),
    (r"\.b0\.", ".branch_0."),
    (r"\.b(\d)a\.", r".branch_\1.0."),
    (r"\.b(\d)b\.", r".branch_\1.1."),
    (r"^(conv3d_0c_1x1|logits)\.conv3d\.", "classifier."),
    (r"^(?!classifier)", "layers."),
]


def convert(file: Path, folder: Path) -> PreTrainedModel:
    """Save the network whose weights `file` holds. Every tensor must be there, in its own shape."""
    weights = _read(file)
    with torch.device("meta"):
        if "embeddings.0.weight" in weights:
            model = VGGishModel(VGGishConfig())
        elif any(name.lower().startswith("mixed_") for name in weights):
            model = I3DModel(I3DConfig())
            weights = {_i3d_name(name): tensor for name, tensor in weights.items()}
        else:
            raise CheckpointError(f"{file}: holds the weights of neither I3D nor VGGish")
    expected = model.state_dict()
    weights |= {name: torch.tensor(0) for name in expected if name.endswith("num_batches_tracked")}
    for name in sorted(expected.keys() | weights.keys()):
        if name not in weights or name not in expected:
            raise CheckpointError(f"{file}: tensor {name} is {'unknown' if name in weights else 'missing'}")
        if weights[name].shape != expected[name].shape:
            found, wanted = list(weights[name].shape), list(expected[name].shape)
            raise CheckpointError(f"{file}: tensor {name} has shape {found}, not {wanted}")
    model.load_state_dict({name: tensor.contiguous() for name, tensor in weights.items()}, assign=True)
    folder.mkdir(parents=True, exist_ok=True)
    model.save_pretrained(folder)
    return model.eval()


def _read(file: Path) -> dict[str, torch.Tensor]:
    if not file.is_file():
        raise CheckpointError(f"{file}: no such file")
    try:
        zipped = zipfile.is_zipfile(file)
        weights = torch.load(file, map_location="cpu", weights_only=True) if zipped else read_unzipped(file)
    except Exception:  # The unpickler raises whatever the bytes lead it to.
        raise CheckpointError(f"{file}: not a whole PyTorch file that holds only tensors") from None
    if not isinstance(weights, dict) or not all(isinstance(each, torch.Tensor) for each in weights.values()):
        raise CheckpointError(f"{file}: not a state dict of named tensors")
    return {str(name).removeprefix("module."): tensor for name, tensor in weights.items()}


def _i3d_name(name: str) -> str:
    name = name.lower()
    for pattern, replacement in _I3D_RENAMES:
        name = re.sub(pattern, replacement, name)
    return name


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="model_rgb.pth, rgb_imagenet.pt or vggish-10086976.pth")
    parser.add_argument("folder", type=Path, help="where to save the backbone")
    options = parser.parse_args(arguments)
    try:
        model = convert(options.file, options.folder)
    except OSError as error:
        sys.exit(f"error: {error}")
    print(f"saved {type(model).__name__} to {options.folder}", file=sys.stderr)


if __name__ == "__main__":
    main()
