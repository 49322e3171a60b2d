import json

import pytest
import torch
from safetensors.torch import load_file, save_file
from tiny import tiny_model
from transformers import AutoModel

from densecap_hf import CheckpointError, DenseCaptionModel
from densecap_hf.decoding import beam_search
from densecap_hf.tokenization import EOS, PAD, build_tokenizer, split_words

PARTS = ["context", "ranker", "captioners.vanilla", "captioners.attention", "captioners.topic"]
LENGTHS = torch.tensor([11, 1, 6])
SPANS = torch.tensor([[0, 0, 11], [0, 3, 4], [1, 0, 1], [2, 0, 2], [2, 3, 6]])
WORDS = torch.tensor(
    [[4, 9, 12, EOS], [10, EOS, PAD, PAD], [11, 13, EOS, PAD], [5, 15, 16, EOS], [17, 14, EOS, PAD]]
)


def features():
    """With rubbish in the padding, which must not be read."""
    return torch.randn(3, 11, 16, generator=torch.Generator().manual_seed(0))


def run(name, part, inputs):
    if name == "context":
        return part(*inputs[:2], labels=(inputs[0][..., :3] > 0).float())
    return part(*inputs, SPANS, labels=torch.tensor([1, 0, 1, 0, 0]) if name == "ranker" else WORDS)


@pytest.mark.parametrize("prototypes", [0, 6])
@torch.no_grad()
def test_batching_and_padding_change_no_result(prototypes):
    model, tokenizer = tiny_model(prototypes=prototypes)
    rules, together = model.rules(tokenizer), model.read(features(), LENGTHS)
    scores, captions = model(features(), LENGTHS, SPANS).scores, model.caption(*together, SPANS, rules)
    for event, (video, start, end) in enumerate(SPANS.tolist()):
        length, span = LENGTHS[video, None], torch.tensor([[0, start, end]])
        alone = model.read(features()[video, None, : int(length)], length)
        assert torch.allclose(alone[2][0], together[2][video, : int(length)], atol=1e-5)
        assert torch.allclose(model.ranker(*alone, span).scores, scores[event], atol=1e-5)
        (caption,) = model.caption(*alone, span, rules)
        assert caption.words == captions[event].words
        assert caption.score == pytest.approx(captions[event].score, abs=1e-5)
        words = WORDS[event][WORDS[event] != PAD]
        for member in model.captioners.values():
            batched = member(*together, SPANS, WORDS).log_probabilities[event, : len(words)]
            assert torch.allclose(member(*alone, span, words[None]).log_probabilities, batched, atol=1e-4)


@pytest.mark.parametrize("name", PARTS)
def test_each_model_can_overfit_a_small_batch(name):
    model, tokenizer = tiny_model()
    with torch.no_grad():
        inputs = model.read(features(), LENGTHS)
    part = model.get_submodule(name)
    optimizer, losses = torch.optim.Adam(part.parameters(), lr=0.03), []
    for _ in range(150):
        optimizer.zero_grad()
        (loss := run(name, part, inputs).loss).backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < 0.05 < 0.3 < losses[0]
    assert all(weight.grad is not None for weight in part.parameters())
    if name.startswith("captioners"):
        with torch.no_grad():
            written = beam_search(part.decoder(*inputs, SPANS), model.rules(tokenizer), 5)
        assert [caption.words for caption in written] == [row[: row.index(EOS)] for row in WORDS.tolist()]


@pytest.mark.parametrize("name", PARTS)
@torch.no_grad()
def test_each_model_saves_alone_and_loads_through_the_auto_class(name, tmp_path):
    model, _ = tiny_model(prototypes=6)
    part, inputs = model.get_submodule(name), model.read(features(), LENGTHS)
    part.save_pretrained(tmp_path)
    loaded = AutoModel.from_pretrained(tmp_path)
    assert type(loaded) is type(part)
    for before, after in zip(
        run(name, part, inputs).values(), run(name, loaded, inputs).values(), strict=True
    ):
        assert torch.equal(before, after)


@pytest.mark.parametrize("prototypes", [0, 6])
@torch.no_grad()
def test_the_whole_model_is_the_same_after_saving(tmp_path, prototypes):
    model, tokenizer = tiny_model(prototypes=prototypes)
    model.feature_mean.fill_(0.1)
    model.save_pretrained(tmp_path)
    loaded, rules = AutoModel.from_pretrained(tmp_path), model.rules(tokenizer)
    assert loaded.config.window_proportions == model.config.window_proportions
    assert loaded.config.feature_settings == model.config.feature_settings
    before, after = (each.caption(*each.read(features(), LENGTHS), SPANS, rules) for each in (model, loaded))
    assert before == after


def cut_short(folder):
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])


def drop_a_weight(folder):
    weights = {key: value.clone() for key, value in load_file(folder / "model.safetensors").items()}
    del weights["ranker.output.weight"]
    save_file(weights, folder / "model.safetensors")


def make_newer(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"format_version": 2}))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (cut_short, "half-written"),
        (drop_a_weight, "missing.*ranker.output"),
        (make_newer, "format 2.*upgrade"),
    ],
)
@pytest.mark.parametrize("loader", [DenseCaptionModel, AutoModel])
def test_a_checkpoint_that_is_not_whole_is_refused(damage, cause, loader, tmp_path):
    tiny_model()[0].save_pretrained(tmp_path)
    damage(tmp_path)
    with pytest.raises(CheckpointError, match=f"{tmp_path.name}.*{cause}"):
        loader.from_pretrained(tmp_path)


def test_a_pickle_is_never_loaded(tmp_path):
    model, _ = tiny_model()
    model.config.save_pretrained(tmp_path)
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(OSError, match=r"model\.safetensors"):
        DenseCaptionModel.from_pretrained(tmp_path)


def test_the_tokenizer_finds_whole_words_in_any_script():
    text = " The MAN\N{RIGHT SINGLE QUOTATION MARK}s T-shirt, café; мяч 2 </s>."
    words = ["the", "man's", "t-shirt", "café", "мяч", "2", "s"]
    assert split_words(text) == words
    assert build_tokenizer(words[:-1]).tokenize(text) == [*words[:-1], "<unk>"]
