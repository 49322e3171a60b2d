"""The topic predictor learns each event's video's class."""

import numpy as np
from torch.nn import functional as F

from densecap_hf.models import DenseCaptionModel
from training.corpus import NO_TOPIC, Example
from training.stages.stage import Batch, Labels, Loss, Stage


class TopicPredictorStage(Stage):
    def __init__(self, model: DenseCaptionModel) -> None:
        super().__init__(model, model.captioners["topic"].get_submodule("topic_predictor").parameters())

    def label(self, example: Example, random: np.random.Generator) -> Labels:
        return {"ranges": self.ranges(example), "topics": np.array(example.topics, dtype=np.int64)}

    def forward(self, batch: Batch) -> Loss:
        features, topics = self.model.normalize(batch["features"]), batch["topics"]
        logits = self.model.captioners["topic"].topic_logits(features, batch["spans"])
        total = F.cross_entropy(logits.float(), topics, ignore_index=NO_TOPIC, reduction="sum")
        right = (logits.argmax(dim=-1) == topics).sum()
        return Loss(total, int((topics != NO_TOPIC).sum()), {"accuracy": float(right)})
