import pytest
import torch
from tiny import tiny_model

from training.stages.policy import Policy


@pytest.mark.parametrize("temperature", [0.5, 1.0])
@torch.no_grad()
def test_a_sample_is_scored_by_how_often_it_is_drawn(temperature):
    model, tokenizer = tiny_model(words=["a", "he", "dog", "runs"], max_words=2)
    policy, captioner = Policy(model.rules(tokenizer), temperature), model.captioners["vanilla"]
    random, count = torch.Generator().manual_seed(0), 20_000
    features = torch.randn(1, 3, 16, generator=random)
    inputs = *model.read(features, torch.tensor([3])), torch.tensor([[0, 0, 3]])

    drawn = policy.draw(captioner.decoder(*inputs), torch.rand(1, count, 3, generator=random))[0, 1:]
    captions, times = drawn.unique(dim=0, return_counts=True)
    decoder = captioner.decoder(*inputs[:3], inputs[3].expand(len(captions), -1))

    assert len(captions) > 3
    chances = policy.log_probabilities(decoder, captions).exp()
    torch.testing.assert_close(chances, times / count, rtol=0, atol=0.015)
