"""What all the models share: how weights start, and that a checkpoint loads whole or not at all."""

import os
from typing import Any, Self

from safetensors import SafetensorError
from torch import nn
from transformers import PreTrainedModel
from transformers import initialization as init

from densecap_hf.errors import CheckpointError
from densecap_hf.hub import Publishable


class DenseCapPreTrainedModel(Publishable, PreTrainedModel):
    main_input_name = "features"
    input_modalities = ("video",)

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, nn.Linear):
            init.xavier_uniform_(module.weight)
        elif isinstance(module, nn.Embedding):
            init.normal_(module.weight, std=module.embedding_dim**-0.5)

    @classmethod
    def from_pretrained(
        cls, name: str | os.PathLike[str], *args: Any, **kwargs: Any
    ) -> Self | tuple[Self, Any]:
        """As in transformers, but never from a pickle, and never with missing weights made up."""
        wants_report = kwargs.pop("output_loading_info", False)
        kwargs |= {"use_safetensors": True, "output_loading_info": True}
        try:
            model, report = super().from_pretrained(name, *args, **kwargs)
        except SafetensorError as error:
            raise CheckpointError(f"{name}: the weights file is damaged or half-written ({error})") from None
        if missing := sorted(report["missing_keys"]):
            raise CheckpointError(
                f"{name}: {len(missing)} of a {cls.__name__}'s weights are missing: {missing[0]}"
            )
        model._loaded_from(str(name), kwargs)
        return (model, report) if wants_report else model

    def _loaded_from(self, name: str, options: dict[str, Any]) -> None:
        """For a model that keeps more than weights in its checkpoint."""
