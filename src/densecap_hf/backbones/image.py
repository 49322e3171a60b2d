"""Any image encoder of transformers as the image backbone."""

import inspect

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import MODEL_MAPPING, AutoConfig, AutoImageProcessor, CLIPVisionModelWithProjection

from densecap_hf.backbones.lanes import in_two_lanes
from densecap_hf.backbones.loading import load_weights, loading, no_weights
from densecap_hf.backbones.precision import speed_up
from densecap_hf.backbones.siglip import merging_plan, siglip_embeddings
from densecap_hf.media.cuts import signature
from densecap_hf.media.sampling import Sample


class ImageEncoder:
    """Embeds a segment's middle picture. Of an image and text model, only the vision tower is loaded."""

    def __init__(self, name: str, device: torch.device) -> None:
        with loading("image", name):
            whole = AutoConfig.from_pretrained(name, trust_remote_code=False)
            config = getattr(whole, "vision_config", whole)
            if type(config) not in MODEL_MAPPING:
                raise no_weights("image", name, f"a {config.model_type} model is not an image encoder")
            model_class = MODEL_MAPPING[type(config)]
            if whole.model_type == "clip":
                model_class, config.projection_dim = CLIPVisionModelWithProjection, whole.projection_dim
            # A classifier's checkpoint, such as ViT's, has no weights for the optional pooling layer.
            optional = "add_pooling_layer" in inspect.signature(model_class.__init__).parameters
            options = (
                {"add_pooling_layer": False} if optional and config.model_type in ("vit", "deit") else {}
            )
            self.processor = AutoImageProcessor.from_pretrained(name, backend="pil", trust_remote_code=False)
            if set(self.processor.model_input_names) != {"pixel_values"}:
                raise no_weights("image", name, f"a {config.model_type} model needs more than a picture")
            self.model = load_weights(model_class, "image", name, config=config, **options).to(device)
        self.precision = speed_up(self.model)
        self.is_siglip = config.model_type == "siglip_vision_model" and self.model.use_head
        # An accelerator waits for the decoder anyway, and float32 is there to be exact.
        hurried = self.is_siglip and device.type == "cpu" and self.precision != "float32"
        self.merging = merging_plan(self.model) if hurried else {}
        self.needs: dict[str, int] = {}
        self.batch_size = 4 if device.type == "cpu" else 32

    def fingerprint(self, sample: Sample) -> NDArray[np.int16]:
        return signature(sample.picture)

    def prepare(self, sample: Sample) -> NDArray[np.float32]:
        """`(3, height, width)`, by the encoder's own preprocessing."""
        return self.processor(sample.picture, return_tensors="np")["pixel_values"][0]

    def embed(self, inputs: list[NDArray[np.float32]]) -> torch.Tensor:
        pixels = torch.from_numpy(np.stack(inputs)).to(self.model.device, self.model.dtype)
        return in_two_lanes(self._forward, pixels)

    def _forward(self, pixels: torch.Tensor) -> torch.Tensor:
        if self.is_siglip:
            return siglip_embeddings(self.model, pixels, self.merging)
        output = self.model(pixel_values=pixels)
        for name in ("image_embeds", "pooler_output"):
            if output.get(name) is not None:
                return output[name].flatten(1)
        return output.last_hidden_state[:, 0]
