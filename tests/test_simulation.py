import numpy as np
import pytest
import torch
from tiny import tiny_model

from densecap_hf.segments import SEGMENT_SECONDS
from densecap_hf.tokenization import BOS
from training.corpus import Record
from training.recipe import Simulation
from training.simulation.anchoring import CaptionSpace
from training.simulation.consensus import Consensus
from training.simulation.corpus import SimulatedCorpus
from training.simulation.footage import Camera, unit
from training.simulation.wording import reworded

DIM = 64
IMAGE_MEAN = np.full(DIM, 0.7 / DIM**0.5, dtype=np.float32)


def corpus_of(sentences, meanings, **settings):
    """A whole clip for each sentence."""
    whole = np.array([[0, np.inf]])
    records = [Record(str(n), np.nan, whole, [[text]], [[text]]) for n, text in enumerate(sentences)]
    rows = [meaning[None].astype(np.float16) for meaning in meanings]
    camera = Camera(rows, IMAGE_MEAN, seed=0)
    return SimulatedCorpus(records, [[row] for row in rows], camera, Simulation(**settings), SEGMENT_SECONDS)


def test_stitched_clips_lie_where_real_frames_do_and_show_their_own_captions():
    meanings = np.eye(DIM, dtype=np.float32)[:20]
    corpus = corpus_of(map(str, range(20)), meanings, stitch=8, noise=0.3)
    example = corpus.example(6, np.random.default_rng(0))
    assert len(example.spans) == 5
    assert np.allclose(np.linalg.norm(example.features, axis=1), 1, atol=1e-5)
    assert np.allclose(example.spans[1:, 0], example.spans[:-1, 1])
    for (start, end), (text,) in zip(
        (example.spans / SEGMENT_SECONDS).round().astype(int), example.references, strict=True
    ):
        assert (meanings @ unit(example.features[start:end] - IMAGE_MEAN).mean(axis=0)).argmax() == int(text)


def with_typical(corpus):
    return [record.references for record in Consensus(corpus, ["it"]).added_to(corpus).records]


def test_an_event_gains_what_its_neighbours_agree_on_and_loses_what_leans():
    dogs = [
        "a dog runs",
        "a dog runs fast",
        "it runs",
        "a dog runs again",
        *(f"w{n} x{n}" for n in range(46)),
    ]
    cooks = ["a man cooks pasta", "a man cooks pasta slowly", *(f"v{n} u{n}" for n in range(48))]
    embeddings = np.eye(DIM, dtype=np.float32)[[0] * len(dogs) + [1] * len(cooks)]
    embeddings[4 : len(dogs), 2] = embeddings[len(dogs) + 2 :, 3] = 0.2
    videos = with_typical(corpus_of(dogs + cooks, embeddings - embeddings.mean(axis=0), typical=1))
    assert videos[-1][0][0] == "v47 u47"
    assert videos[len(dogs)] == [["a man cooks pasta", "a man cooks pasta"]]
    assert videos[2:4] == [[["a dog runs"]]] * 2


def test_events_that_look_alike_are_told_by_their_place_in_the_video():
    spans, told = np.array([[0.0, 5], [5, 10]]), [["a diver jumps"], ["the crowd cheers"]]
    records = [Record(str(n), 10, spans, told, told) for n in range(60)]
    look = np.ones((1, DIM), dtype=np.float16)
    camera = Camera([look], IMAGE_MEAN, seed=0)
    corpus = SimulatedCorpus(records, [[look, look]] * 60, camera, Simulation(typical=1), SEGMENT_SECONDS)
    assert with_typical(corpus)[0] == [["a diver jumps"] * 2, ["the crowd cheers"] * 2]


@pytest.mark.parametrize(
    ("story", "last"),
    [
        (["a girl sits", "she then waves"], "the girl waves"),
        (["a boy meets a lady", "after that he waves"], "the boy waves"),
        (["they wave"], "the people wave"),
        (["a man is seen running"], "a man is running"),
        (["a man is shown in a gym"], "a man is shown in a gym"),
        (["next to a tree a dog sits"], "next to a tree a dog sits"),
    ],
)
def test_a_sentence_is_reworded_to_stand_alone(story, last):
    assert list(reworded(story))[-1] == last


@torch.no_grad()
def test_an_anchored_captioner_is_drawn_to_the_word_that_it_sees_until_it_has_said_it():
    model, tokenizer = tiny_model({"kind": "image", "name": None, "dim": DIM}, prototypes=3)
    words, meanings = ["dog", "ball", "park"], np.eye(DIM, dtype=np.float32)[:3]
    space = CaptionSpace([corpus_of(words, meanings, prototypes=5)], dict(zip(words, meanings, strict=True)))
    captioner, vocabulary = model.captioners["vanilla"], tokenizer.get_vocab()
    assert space.prototypes == 3
    space.anchor(captioner, vocabulary, seed=0)
    for word, picture in zip(words, torch.from_numpy(meanings), strict=True):
        inputs = model.read((picture + 0.1 * torch.ones(DIM))[None, None], torch.tensor([1]))
        assert torch.cosine_similarity(captioner.anchors.familiar(inputs[0][0]), picture) > 0.9
        decoder = captioner.decoder(*inputs, torch.tensor([[0, 0, 1]]))
        steps = [decoder.step(torch.tensor([[said]]))[0, 0] for said in (BOS, vocabulary[word])]
        assert steps[0][vocabulary[word]] > 0.5 > 0.1 > steps[1][vocabulary[word]]
