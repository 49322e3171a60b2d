import json
import shutil

import pytest
import torch
from launching import (
    PARTS,
    ROOT,
    SENTENCES,
    SIZES,
    run,
    scenes,
    scores,
    watching_gradients,
    weights,
    write_annotations,
    write_recipe,
)
from scorers import kept_meteor
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from transformers import pipeline
from videos import tiny_backbones, write_video

from densecap_hf.errors import CheckpointError, InputError
from densecap_hf.pipeline import load_pipeline
from training.data.store import FeatureStore

PAPER = ROOT / "training/recipes/paper.json"
NEW_SENTENCES = ["A zebra gallops.", *SENTENCES[1:]]


def schedules(stages, **settings):
    return [f"stages.{stage}.{key}={value}" for stage in stages for key, value in settings.items()]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The folder of the small recipe's unbroken run."""
    folder = tmp_path_factory.mktemp("finished")
    run(write_recipe(folder))
    return folder


@pytest.fixture
def recipe(tmp_path):
    return write_recipe(tmp_path)


def assert_same_run(first, second):
    torch.testing.assert_close(weights(first / "model"), weights(second / "model"), rtol=0, atol=0)
    assert scores(first / "model") == scores(second / "model")


def test_the_paper_recipe_goes_from_video_files_to_a_checkpoint_that_captions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("training.plan.Meteor", kept_meteor)
    backbones, data = tiny_backbones(tmp_path / "tiny"), tmp_path / "data/activitynet"
    for video in range(6):
        write_video(data / f"videos/v_{video}.mp4", scenes(video), fps=5, sound=True)
    write_annotations(data / "all.json", 7)
    events = list(json.loads((data / "all.json").read_text()).items())
    files = {"train": events[:4] + events[6:], "val_1": events[4:6], "val_2": events[4:5]}
    files["activity_net.v1-3"] = {str(video): f"class {video % 2}" for video in range(7)}
    for name, content in files.items():
        (data / f"{name}.json").write_text(json.dumps(dict(content)))

    run(
        PAPER,
        f"backbones={json.dumps(backbones)}",
        f"model={json.dumps(SIZES)}",
        *schedules(PARTS[:6], epochs=30, learning_rate=0.03),
        "stages.scst.epochs=2",
    )

    checkpoint = shutil.move("runs/paper", tmp_path / "moved")
    shutil.rmtree(tmp_path / "tiny")
    assert list(scores(checkpoint)) == PARTS
    assert "v_6" in (tmp_path / "runs/paper-work/left_out.txt").read_text()
    captioner = pipeline("dense-video-captioning", model=str(checkpoint))
    assert [each.kind for each in captioner.model.config.feature_settings.backbones] == list(backbones)
    unseen = write_video(tmp_path / "unseen.mp4", [(4, 0), (6, 3)], fps=12, sound=True)
    said = [event["caption"] for event in captioner(unseen, segments=[(0, 4), (4, 10)])]
    assert said == [SENTENCES[0], SENTENCES[3]]
    assert {event["caption"] for event in captioner(unseen)} <= set(SENTENCES)


@pytest.mark.parametrize(("kind", "source"), [("motion", "kinetics_i3d"), ("audio", "torchvggish")])
def test_a_backbone_without_weights_stops_the_recipe_and_says_where_they_are(
    tmp_path, monkeypatch, kind, source
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    with pytest.raises(CheckpointError, match=f"no weights for the {kind} backbone .*https://.*{source}"):
        run(PAPER, f"backbones={json.dumps({kind: 'empty'})}")
    assert not (tmp_path / "runs/paper").exists()


def test_stages_one_at_a_time_give_the_same_checkpoint(tmp_path, recipe, finished):
    with pytest.raises(InputError, match="the stage topic needs context and topic_predictor"):
        run(recipe, options=["--stages", "topic"])
    for stage in ["topic_predictor", "context", "topic", "attention", "vanilla", "ranker", "scst"]:
        assert (tmp_path / "model").exists() == (stage == "scst")
        run(recipe, options=["--stages", stage])
    assert_same_run(tmp_path, finished)


def test_a_run_interrupted_in_every_stage_resumes_to_the_same_checkpoint(tmp_path, recipe, finished):
    # A stage has six steps, so these stops fall at every place in an epoch.
    for steps in [4, 4, 7, 5, 8, 7, 5, 7, 5]:
        with pytest.raises(KeyboardInterrupt), watching_gradients(stop_at=steps):
            run(recipe)
    with watching_gradients() as remaining:
        run(recipe)
    assert len(remaining) == 2
    assert_same_run(tmp_path, finished)


def test_an_interrupted_stage_can_begin_again_with_other_settings(tmp_path, recipe, finished):
    with pytest.raises(KeyboardInterrupt), watching_gradients(stop_at=10):
        run(recipe, "stages.ranker.learning_rate=5")
    with pytest.raises(InputError, match=r"ranker began with other settings.*--restart"):
        run(recipe)
    run(recipe, options=["--restart"])
    assert_same_run(tmp_path, finished)


def test_validation_picks_the_best_weights(tmp_path, recipe):
    # Validation's captions are other scenes', so it gets worse as training fits its own.
    wrong = write_annotations(tmp_path / "wrong.json", 3, SENTENCES[::-1])
    changes = [f"data.0.annotations.validation={wrong}", "data.0.annotations.holdout=null"]
    changes += [*schedules(["vanilla"], epochs=15, learning_rate=0.03), 'log_with=["tensorboard"]']
    run(recipe, *changes, "stages.scst=null")
    log = EventAccumulator(str(tmp_path / "model-work/logs/model")).Reload()
    losses = [event.value for event in log.Scalars("vanilla/validation/loss")]
    assert (len(losses), len(log.Scalars("vanilla/train/loss"))) == (15, 45)
    assert scores(tmp_path / "model")["vanilla"]["loss"] == pytest.approx(min(losses))
    assert min(losses) < 0.9 * losses[-1]

    # A later run measures the saved weights before its first step.
    only = json.dumps(dict.fromkeys([*PARTS[:6], "scst"]) | {"vanilla": {"epochs": 1}})
    run(recipe, *changes, f"stages={only}", f"init_from={tmp_path / 'model'}", f"output={tmp_path / 'next'}")
    assert scores(tmp_path / "next")["vanilla"]["loss_before"] == pytest.approx(min(losses), rel=1e-4)


def test_self_critical_training_raises_the_reward(tmp_path, recipe):
    run(recipe, *schedules(["scst"], epochs=6, cross_entropy_weight=0, samples=8))
    for part in PARTS[6:]:
        figures = scores(tmp_path / "model")[part]
        assert figures["training_reward"] > figures["training_reward_before"]


def test_fine_tuning_learns_new_words_and_keeps_the_stages_left_out(tmp_path, recipe, finished):
    write_annotations(tmp_path / "events.json", 12, NEW_SENTENCES)
    left_out = [f"stages.{stage}=null" for stage in ("context", "ranker", "scst")]
    run(recipe, f"init_from={finished / 'model'}", *left_out, *schedules(PARTS[3:6], epochs=15))
    old, new = load_pipeline(finished / "model", "cpu"), load_pipeline(tmp_path / "model", "cpu")
    assert old.tokenizer.get_vocab().items() < new.tokenizer.get_vocab().items()
    torch.testing.assert_close(new.model.ranker.state_dict(), old.model.ranker.state_dict())
    [event] = new(FeatureStore.open(tmp_path / "store").read("v_0"), segments=[(0, 4)])
    assert event["caption"] == "A zebra gallops."


def test_mixed_precision_trains_every_weight_about_as_well(tmp_path, recipe, finished):
    with watching_gradients() as steps:
        run(recipe, "mixed_precision=bf16")
    assert len(steps) == 6 * len(PARTS)
    assert all(gradient.any() for step in steps[::6] for gradient in step)
    half, full = scores(tmp_path / "model"), scores(finished / "model")
    for part in PARTS[:6]:
        assert half[part]["loss"] != full[part]["loss"]
        assert half[part]["loss"] == pytest.approx(full[part]["loss"], rel=0.1)


def test_a_diverging_stage_stops(recipe):
    with pytest.raises(InputError, match="context: the loss is not finite"):
        run(recipe, "stages.context.learning_rate=1e30")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("seed=1", "other annotations, sizes or seed"),
        ("data.0.annotations.holdout=2", "other annotations"),
        ("data.0.repeats=2", 'other "data"'),
        ("model.dropout=0.2", 'other "model"'),
    ],
)
def test_a_state_is_not_resumed_by_another_recipe(finished, change, message):
    with pytest.raises(CheckpointError, match=message):
        run(finished / "recipe.json", change)


def test_a_half_written_or_newer_state_is_refused_and_kept(tmp_path, recipe, finished):
    saved = (finished / "model-work/state.safetensors").read_bytes()
    (path := tmp_path / "model-work/state.safetensors").parent.mkdir()
    newer = saved.replace(rb"version\": 1", rb"version\": 9")
    for content, message in [(saved[: len(saved) // 2], "half-written"), (newer, "format 9 is too new")]:
        path.write_bytes(content)
        with pytest.raises(CheckpointError, match=message):
            run(recipe)
        assert path.read_bytes() == content


def test_an_output_with_other_files_is_left_alone(tmp_path, recipe):
    with pytest.raises(InputError, match="holds files that this run did not write"):
        run(recipe, f"output={tmp_path / 'store'}")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("sead=1", "sead: unknown key (did you mean 'seed'?)"),
        ("stages.scst.Epochs=1", "stages.scst.Epochs: unknown key (did you mean 'epochs'?)"),
        ("data.0.annotations.hold_out=1", "annotations.hold_out: unknown key (did you mean 'holdout'?)"),
        ('backbones={"sound": "x"}', "backbones.sound"),
        ("stages.ranker.epochs=NaN", "stages.ranker.epochs: Input should be a finite number"),
        ("stages.context=null", "stages.context: a checkpoint needs it"),
        ('log_with=["tensorbored"]', "log_with: 'tensorbored' is not among the installed trackers"),
        ("data.0.annotations.holdout=null", "no data to validate on"),
    ],
)
def test_a_faulty_recipe_is_refused_with_its_key(recipe, change, message):
    with pytest.raises(InputError) as refusal:
        run(recipe, change)
    assert message in str(refusal.value)
