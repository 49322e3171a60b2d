import numpy as np
import pytest
import torch
from tiny import tiny_model

from densecap_hf.errors import InputError
from densecap_hf.models.anchors import Anchors
from densecap_hf.segments import SEGMENT_SECONDS
from densecap_hf.tokenization import BOS
from training.corpus import Record
from training.recipe import Simulation
from training.simulation.anchoring import CaptionSpace
from training.simulation.consensus import Consensus
from training.simulation.corpus import SimulatedCorpus
from training.simulation.footage import Camera, unit
from training.simulation.meanings import with_associations
from training.simulation.neighbours import Neighbours, Sights
from training.simulation.takes import Takes
from training.simulation.wording import Wording, reworded

DIM = 64
IMAGE_MEAN = np.full(DIM, 0.7 / DIM**0.5, dtype=np.float32)


def corpus_of(sentences, meanings, **settings):
    """A whole clip for each sentence."""
    whole = np.array([[0, np.inf]])
    records = [Record(str(n), np.nan, whole, [[text]], [[text]]) for n, text in enumerate(sentences)]
    rows = [meaning[None].astype(np.float16) for meaning in meanings]
    camera = Camera([rows], IMAGE_MEAN, seed=0)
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


def test_a_prolonged_clip_lies_amid_more_of_its_subject():
    meanings = np.eye(DIM, dtype=np.float32)[:20]
    corpus = corpus_of(map(str, range(20)), meanings, stitch=8, noise=0.3)
    seen = []
    for seed in range(30):
        example = corpus.example(3, np.random.default_rng(seed))
        ((start, end),) = (example.spans / SEGMENT_SECONDS).round().astype(int)
        assert 0 < start < end < len(example.features) and example.references == [["3"]]
        assert example.duration == pytest.approx(len(example.features) * SEGMENT_SECONDS)
        seen.append([part.mean(axis=0) for part in np.split(example.features - IMAGE_MEAN, [start, end])])
    assert (np.mean(seen, axis=0) @ meanings.T).argmax(axis=1).tolist() == [3, 3, 3]


LOOKS = np.eye(DIM, dtype=np.float32)
DOGS = [f"a {dog} runs on the {ground}" for dog in ("dog", "puppy") for ground in ("grass", "sand")]
COOKS = [f"a {cook} boils some {food}" for cook in ("man", "chef") for food in ("pasta", "rice")]


def dogs_and_cooks(**settings):
    """Most annotators say the first sentence of each subject. One says something of their own."""
    sentences = [*DOGS, *DOGS[:1] * 4, "it barks at a postman", *COOKS, *COOKS[:1] * 5]
    return corpus_of(sentences, LOOKS[[0] * 9 + [1] * 9], **settings)


def consensus_of(*corpora):
    return Consensus([Neighbours(each.records, each.meanings) for each in corpora], Wording(["it"]))


def typical(consensus, look, place=(0, 1), video_id="new", shares=(1,)):
    sights = Sights(look[None], look[None], np.float32([place]), np.array([video_id]))
    return consensus.choices[consensus.shortlists(sights, shares)["choices"][0, 0]]


def test_a_picture_gets_the_sentence_that_its_neighbours_agree_on():
    consensus = consensus_of(dogs_and_cooks())
    assert [typical(consensus, look) for look in LOOKS[:2]] == [DOGS[0], COOKS[0]]


def test_the_nearest_sentence_does_not_win_by_its_own_vote():
    looks = LOOKS[[0] * 8 + [1] * 4]
    looks[3] = picture = unit(LOOKS[0] + 0.4 * LOOKS[2])
    assert typical(consensus_of(corpus_of([*DOGS, *DOGS[:1] * 4, *COOKS], looks)), picture) in DOGS[:3]


def test_a_video_is_not_its_own_neighbour():
    corpus = corpus_of([*DOGS, *COOKS], LOOKS[:8])
    sights = Sights(LOOKS[[2, 2]], LOOKS[[2, 2]], np.float32([[0, 1]] * 2), np.array(["new", "2"]))
    weights = Neighbours(corpus.records, corpus.meanings).weights(sights).toarray()
    assert weights[:, 2] == pytest.approx([1, 0])
    assert weights.sum(axis=1) == pytest.approx([1, 1])


def test_the_sources_shares_decide_whose_wording_is_typical():
    sources = [corpus_of([*told, *told[:1] * 4], LOOKS[[0] * 8]) for told in (DOGS, COOKS)]
    found = [typical(consensus_of(*sources), LOOKS[0], shares=shares) for shares in ([0.8, 0.2], [0, 1])]
    assert found == [DOGS[0], COOKS[0]]


def test_events_that_look_alike_are_told_by_their_place_in_the_video():
    spans, look = np.array([[0.0, 5], [5, 10]]), LOOKS[:1].astype(np.float16)
    stories = [[[COOKS[n]], [DOGS[n]]] for n in (0, 0, 0, 1, 2, 3)]
    records = [Record(str(n), 10, spans, told, told) for n, told in enumerate(stories)]
    consensus = Consensus([Neighbours(records, [[look, look]] * 6)], Wording())
    assert [typical(consensus, LOOKS[0], place) for place in ((0, 0.5), (0.5, 1))] == [COOKS[0], DOGS[0]]


def test_each_take_is_labelled_for_how_it_came_out_and_a_second_run_reuses_the_labels(tmp_path):
    corpus = dogs_and_cooks(typical=3, noise=3)
    consensus, random = consensus_of(corpus), np.random.default_rng(0)
    takes = Takes.of(corpus, 40, consensus, [1], tmp_path)
    subjects = set()
    for _ in range(200):
        example = takes.example(0, random)
        dog, cook = unit(unit(example.features - IMAGE_MEAN).mean(axis=0))[:2]
        *drawn, own = example.references[0]
        assert (len(drawn), own) == (3, DOGS[0])
        if abs(dog - cook) > 0.15:
            assert set(drawn) <= set(DOGS if dog > cook else COOKS)
            subjects.add(dog > cook)
    assert subjects == {True, False}
    assert "it barks at a postman" not in takes.example(8, random).references[0]

    consensus.sources = None
    assert np.array_equal(Takes.of(corpus, 40, consensus, [1], tmp_path).shortlists, takes.shortlists)


def test_too_few_captions_for_a_consensus_are_refused():
    with pytest.raises(InputError, match="too few captions"):
        consensus_of(corpus_of(DOGS[:1], LOOKS[:1]))


def test_only_usual_sentences_that_may_be_written_are_taught():
    flawed = ["two man run on the grass", "he runs on the grass", "a dog runs on the", "a dog runs to john"]
    twins = [f"{sentence} today" for sentence in flawed] + [f"so {sentence}" for sentence in flawed]
    wording = Wording(never_first=["he", "so"], never_last=["the", "today"], never=["john"])
    assert wording.fluent([*DOGS, "a dog runs on the zebra", *flawed, *twins]) == DOGS


def test_a_meaning_is_drawn_towards_the_one_that_it_resembles_in_another_source():
    others = [unit(LOOKS[[0]] + LOOKS[[1]]), unit(LOOKS[[2]] + LOOKS[[3]])]
    [[drawn]] = with_associations([LOOKS[[0]]], others)
    assert drawn[0] > drawn[1] > 0.3 > 0.01 > drawn[3]


@pytest.mark.parametrize(
    ("story", "last"),
    [
        (["a girl sits", "she then waves"], "the girl waves"),
        (["a boy meets a lady", "after that he waves"], "the boy waves"),
        (["they wave"], "the people wave"),
        (["a man is seen running"], "a man is running"),
        (["a man is shown in a gym"], "a man is shown in a gym"),
        (["there is a dog is walking"], "a dog is walking"),
        (["there is a dog on a bed"], "there is a dog on a bed"),
        (["old man cooking rice"], "an old man is cooking rice"),
        (["a man and woman is talking"], "a man and woman are talking"),
        (["a group of kids singing"], "a group of kids are singing"),
        (["a girl holding a cat is singing"], "a girl holding a cat is singing"),
        (["next to a tree a dog sits"], "next to a tree a dog sits"),
    ],
)
def test_a_sentence_is_reworded_to_stand_alone(story, last):
    assert list(reworded(story))[-1] == last


@torch.no_grad()
def test_an_anchored_captioner_is_drawn_to_the_word_that_it_sees_until_it_has_said_it():
    model, tokenizer = tiny_model({"kind": "image", "name": None, "dim": DIM}, prototypes=3)
    words, meanings = ["dog", "ball", "park"], np.eye(DIM, dtype=np.float32)[:3]
    corpus = corpus_of(words, meanings, prototypes=5)
    space = CaptionSpace([corpus], dict(zip(words, meanings, strict=True)), torch.zeros(DIM))
    captioner, vocabulary = model.captioners["vanilla"], tokenizer.get_vocab()
    assert space.prototypes == 3
    space.anchor(captioner, vocabulary, seed=0)
    for word, picture in zip(words, torch.from_numpy(meanings), strict=True):
        inputs = model.read((picture + 0.1 * torch.ones(DIM))[None, None], torch.tensor([1]))
        assert torch.cosine_similarity(captioner.anchors.familiar(inputs[0][0]), picture) > 0.9
        decoder = captioner.decoder(*inputs, torch.tensor([[0, 0, 1]]))
        seen = vocabulary[word]
        before, after = (decoder.step(torch.tensor([[said]]))[0, 0, seen] for said in (BOS, seen))
        assert before > 0.5
        assert after < before / 4


def test_the_rest_of_a_video_is_read_only_as_far_as_it_resembles_the_event():
    anchors = Anchors(prototypes=2, feature_dim=DIM, embedding_size=4)
    anchors.prototypes.copy_(torch.eye(DIM)[:2])
    event, unrelated = torch.eye(DIM)[:2]
    alone, stitched, coherent = anchors(event.expand(3, -1), torch.stack([0 * event, unrelated, event]))
    torch.testing.assert_close(stitched, alone)
    torch.testing.assert_close(coherent[DIM:-1], coherent[:DIM])
    assert not alone[DIM:-1].any()
