"""On a machine with a GPU: that it gives what the CPU does."""

import numpy as np
import pytest
import torch
from launching import PARTS, SIZES, run, scores, watching_gradients, write_recipe
from transformers import pipeline
from videos import tiny_backbones, write_video

from densecap_hf.features import FeatureExtractor, describe_backbone
from densecap_hf.segments import SEGMENT_SECONDS, FeatureSettings, VideoFeatures

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
SCENES = ["woman lifts weights", "flower", "cooking pan", "cooking pan pasta", "boy plays guitar"]


def footage(captioner):
    """Features that look to the shipped checkpoint like `SCENES`, four segments each."""
    vectors = captioner.model.grounding.word_vectors.float().cpu()
    ids = (captioner.tokenizer.convert_tokens_to_ids(scene.split()) for scene in SCENES)
    looks = torch.nn.functional.normalize(torch.stack([vectors[each].sum(dim=0) for each in ids]))
    features = captioner.model.feature_mean.cpu() + 0.6 * looks.repeat_interleave(4, dim=0)
    noise = 0.01 * np.random.default_rng(0).normal(size=features.shape)
    return VideoFeatures.on_grid(features.numpy() + noise, len(noise) * SEGMENT_SECONDS, SEGMENT_SECONDS)


@pytest.mark.parametrize("options", [{}, {"select": "ranked", "top_k": 3}, {"segments": [(0, 8), (9, 17)]}])
def test_the_shipped_checkpoint_tells_the_same_events(options):
    cpu, gpu = (pipeline("dense-video-captioning", device=device) for device in ("cpu", "cuda"))
    video = footage(cpu)
    expected, found = cpu(video, **options), gpu(video, **options)
    assert len(expected) > 1
    assert found == [pytest.approx(event, abs=0.01) for event in expected]


def test_each_backbone_gives_the_same_features(tmp_path):
    video = write_video(tmp_path / "video.mp4", sound=True)
    for kind, folder in tiny_backbones(tmp_path).items():
        settings = FeatureSettings((describe_backbone(kind, folder),), SEGMENT_SECONDS)
        cpu, gpu = (FeatureExtractor(settings, device).extract(video).features for device in ("cpu", "cuda"))
        assert np.linalg.norm(gpu - cpu) < 0.02 * np.linalg.norm(cpu)


@pytest.mark.parametrize("precision", ["no", "bf16", "fp16"])
def test_training_resumes_and_learns_as_on_the_cpu(tmp_path, precision):
    # The devices draw different dropout masks.
    recipe = write_recipe(tmp_path, model=SIZES | {"dropout": 0})
    run(recipe, f"output={tmp_path / 'cpu'}")
    with pytest.raises(KeyboardInterrupt), watching_gradients(stop_at=22):
        run(recipe, f"mixed_precision={precision}", gpu=True)
    with watching_gradients() as remaining:
        run(recipe, f"mixed_precision={precision}", gpu=True)
    assert len(remaining) == 6 * len(PARTS) - 22 and remaining[0][0].is_cuda
    found, expected = scores(tmp_path / "model"), scores(tmp_path / "cpu")
    for part in PARTS[:6]:
        assert found[part]["loss"] == pytest.approx(expected[part]["loss"], rel=0.1)
