import numpy as np

from densecap_hf.segments import SEGMENT_SECONDS
from training.corpus import Record
from training.recipe import Simulation
from training.simulation.consensus import with_typical_references
from training.simulation.corpus import SimulatedCorpus
from training.simulation.footage import Camera, unit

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


def test_an_event_gains_what_its_neighbours_agree_on_and_loses_what_leans():
    dogs = [
        "a dog runs",
        "a dog runs fast",
        "he runs",
        "the dog then stops",
        *(f"w{n} dog" for n in range(40)),
    ]
    cooks = ["a man cooks pasta", "a man cooks pasta slowly", *(f"v{n} u{n}" for n in range(40))]
    embeddings = np.eye(DIM, dtype=np.float32)[[0] * len(dogs) + [1] * len(cooks)]
    embeddings[4 : len(dogs), 2] = embeddings[len(dogs) + 2 :, 3] = 0.2
    corpus = corpus_of(dogs + cooks, embeddings - embeddings.mean(axis=0), typical=1)
    records = with_typical_references(corpus, dogs + cooks, embeddings, ["he"]).records
    assert records[-1].references[0][0] == "v39 u39"
    assert records[len(dogs)].references[0][1].startswith("a man cooks pasta")
    for leaning in records[2:4]:
        ((only,),) = leaning.references
        assert "dog" in only and "then" not in only
