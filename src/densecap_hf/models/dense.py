"""The model that holds all the others, and says which features they read."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import torch
from huggingface_hub import snapshot_download
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedTokenizerBase
from transformers import initialization as init

from densecap_hf.configuration import CAPTIONERS, DenseCaptionConfig
from densecap_hf.decoding import Caption, Decoder, Ensemble, Rules, beam_search, scored
from densecap_hf.models.base import DenseCapPreTrainedModel
from densecap_hf.models.captioners import AttentionCaptioner, Captioner, TopicCaptioner, VanillaCaptioner
from densecap_hf.models.context import ContextEncoder
from densecap_hf.models.grounding import Grounding
from densecap_hf.models.pooling import mean_inside
from densecap_hf.models.ranker import ProposalRanker, RankerOutput
from densecap_hf.segments import FeatureSettings

_BUNDLED = "./backbones/"
_EVENTS_A_SEARCH = 128


def unit_length(features: Tensor, settings: FeatureSettings) -> Tensor:
    """Each modality at length one, so that none drowns the others."""
    parts = features.split([backbone.dim for backbone in settings.backbones], dim=-1)
    return torch.cat([F.normalize(part, dim=-1) for part in parts], dim=-1)


class DenseCaptionModel(DenseCapPreTrainedModel):
    config: DenseCaptionConfig
    feature_mean: Tensor

    def __init__(self, config: DenseCaptionConfig) -> None:
        super().__init__(config)
        self.register_buffer("feature_mean", torch.zeros(config.feature_settings.dim))
        shape = config.vanilla_config.vocab_size, config.feature_settings.dim
        self.grounding = Grounding(*shape) if config.has_grounding else None
        self.context = ContextEncoder(config.context_config)
        self.ranker = ProposalRanker(config.ranker_config)
        self.captioners = nn.ModuleDict(
            {
                "vanilla": VanillaCaptioner(config.vanilla_config),
                "attention": AttentionCaptioner(config.attention_config),
                "topic": TopicCaptioner(config.topic_config),
            }
        )
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        if module is self:
            init.zeros_(self.feature_mean)

    def normalize(self, features: Tensor) -> Tensor:
        """The backbones' features as the other models read them: centred, with entries of unit size."""
        settings = self.config.feature_settings
        centred = unit_length(features.to(self.feature_mean), settings) - self.feature_mean
        return unit_length(centred, settings) * (settings.dim / len(settings.backbones)) ** 0.5

    def read(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The backbones' features as the `features, lengths, context` that a ranker or captioner takes."""
        features = self.normalize(features)
        return features, lengths, self.context(features, lengths).context

    def forward(self, features: Tensor, lengths: Tensor, spans: Tensor) -> RankerOutput:
        """Score spans of the backbones' features."""
        return self.ranker(*self.read(features, lengths), spans)

    def rules(self, tokenizer: PreTrainedTokenizerBase) -> Rules:
        vocabulary = tokenizer.get_vocab()
        first, last, never = (
            tuple(vocabulary[word] for word in words if word in vocabulary)
            for words in (self.config.never_first, self.config.never_last, self.config.never)
        )
        words = sorted(vocabulary, key=vocabulary.__getitem__)
        after = {
            vocabulary[word]: torch.tensor([bool(match) for match in map(re.compile(pattern).match, words)])
            for word, pattern in self.config.never_after.items()
            if word in vocabulary
        }
        return Rules(self.config.max_words, first, last, never, after)

    @torch.no_grad()
    def caption(
        self,
        features: Tensor,
        lengths: Tensor,
        context: Tensor,
        spans: Tensor,
        rules: Rules,
        captioners: Sequence[str] = CAPTIONERS,
    ) -> list[Caption]:
        """The ensemble's caption for each span, from what `read` gave."""
        chosen = [cast(Captioner, self.captioners[name]) for name in captioners]

        def ensemble(some: Tensor) -> Ensemble:
            return Ensemble([captioner.decoder(features, lengths, context, some) for captioner in chosen])

        def search(decoder: Decoder) -> list[Caption]:
            return beam_search(decoder, rules, self.config.beam_size, self.config.length_penalty)

        def write(some: Tensor) -> list[Caption]:
            if not self.grounding:
                return search(ensemble(some))
            pictures = mean_inside(features, some)
            return self.grounding(
                pictures,
                search(self.grounding.people.restrict(ensemble(some), pictures)),
                rules.never,
                lambda event, words: scored(ensemble(some[event, None]), words),
            )

        return [caption for some in spans.split(_EVENTS_A_SEARCH) if len(some) for caption in write(some)]

    def set_grounding(self, grounding: Grounding | None) -> None:
        self.grounding, self.config.has_grounding = grounding, grounding is not None

    def save_pretrained(self, save_directory: str | os.PathLike[str], *args: Any, **kwargs: Any) -> None:
        """A backbone from a local folder is copied in, so that the checkpoint works on any machine."""
        backbones = self.config.backbones
        self.config.backbones = [_bundle(backbone, Path(save_directory)) for backbone in backbones]
        try:
            super().save_pretrained(save_directory, *args, **kwargs)
        finally:
            self.config.backbones = backbones

    def _loaded_from(self, name: str, options: dict[str, Any]) -> None:
        subfolder = options.get("subfolder") or ""
        for backbone in self.config.backbones:
            if backbone["name"] == _BUNDLED + backbone["kind"]:
                inside, root = Path(subfolder, backbone["name"]), name
                if not Path(name).is_dir():
                    keys = {"revision", "token", "cache_dir", "local_files_only"} & options.keys()
                    wanted = f"{inside.as_posix()}/*"
                    root = snapshot_download(name, allow_patterns=wanted, **{k: options[k] for k in keys})
                backbone["name"] = str(Path(root, inside).absolute())


def _bundle(backbone: dict[str, Any], checkpoint: Path) -> dict[str, Any]:
    if not (backbone["name"] and Path(backbone["name"]).is_dir()):
        return backbone
    source, name = Path(backbone["name"]), _BUNDLED + backbone["kind"]
    target = checkpoint / name
    if target.resolve() != source.resolve():
        target.mkdir(parents=True, exist_ok=True)
        for file in [*source.glob("*.json"), *source.glob("*.safetensors")]:
            shutil.copyfile(file, target / file.name)
    return backbone | {"name": name}
