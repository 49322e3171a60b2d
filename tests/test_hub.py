"""Uploads and downloads through the real client, against `local_hub`."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import evaluate
import pytest
import torch
from datasets import DownloadConfig
from huggingface_hub import ModelCard, constants, snapshot_download
from local_hub import TOKEN, USER, local_hub
from packaging.requirements import Requirement
from tiny import tiny_checkpoint
from transformers import AutoModel, pipeline
from videos import write_video

from densecap_hf.cli.main import run
from densecap_hf.errors import CheckpointError
from densecap_hf.hub import publish_checkpoint, write_card
from densecap_hf.hub.parts import PARTS
from densecap_hf.pipeline import load_pipeline

ROOT = Path(__file__).parents[1]
TASK = "dense-video-captioning"


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """A training run's folder, whose record names local paths and a token."""
    tiny_checkpoint(folder := tmp_path_factory.mktemp("run"))
    recipe = {
        "videos": str(folder / "videos"),
        "from": "https://me:secret@example.org/a.json?key=secret",
        "note": TOKEN,
    }
    data = [{"name": str(folder / "a|<b>.json"), "train_videos": 240, "validation_videos": 60}]
    record = {
        "recipe": recipe,
        "data": data,
        "simulated_features": True,
        "scores": {"scst": {"CIDEr": 31.256}},
    }
    (folder / "training.json").write_text(json.dumps(record))
    (folder / "state").mkdir()
    (folder / "state" / "optimizer.bin").touch()
    return folder


@pytest.fixture(scope="module")
def captioner(checkpoint):
    return load_pipeline(str(checkpoint), "cpu")


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return str(write_video(tmp_path_factory.mktemp("video") / "a.mp4"))


@pytest.fixture
def hub(tmp_path):
    with local_hub(tmp_path / "home") as server:
        yield server


def assert_nothing_private(files, checkpoint):
    for name, content in files.items():
        for secret in (
            str(checkpoint.parent),
            str(ROOT / "src"),
            torch.__path__[0],
            TOKEN,
            "me:secret",
            "key=secret",
        ):
            assert secret.encode() not in content, name


def assert_same_weights(first, second):
    assert type(first) is type(second)
    torch.testing.assert_close(first.state_dict(), second.state_dict())


def test_a_pushed_pipeline_loads_by_id_and_revision_and_then_offline(hub, checkpoint, video, monkeypatch):
    captioner = load_pipeline(str(checkpoint), "cpu")
    first, old_commit = captioner(video), captioner.push_to_hub("model", private=True).oid
    with torch.no_grad():
        for weight in captioner.model.captioners.parameters():
            weight.mul_(2)
    second = captioner(video)
    captioner.push_to_hub("model", revision="next")
    assert first != second

    repo = hub.repos["models", f"{USER}/model"]
    assert repo.private
    assert_nothing_private(repo.files, checkpoint)
    for offline in (False, True):
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
        for revision, events in [(None, first), ("next", second), (old_commit, first)]:
            assert pipeline(TASK, model=f"{USER}/model", revision=revision, device="cpu")(video) == events
        hub.repos.clear()


@pytest.mark.parametrize("part", [part for part in PARTS.values() if part.path], ids=lambda part: part.name)
def test_each_model_pushes_alone_and_its_card_loads_it(hub, captioner, part):
    model = captioner.model.get_submodule(part.path)
    model.push_to_hub(part.name)
    card = ModelCard.load(f"{USER}/{part.name}")
    exec(card.text.split("```python")[1].split("```")[0], example := {})
    assert_same_weights(example["model"], model)
    assert card.data.library_name == "transformers" and f"# {part.title}" in card.text


def test_the_full_model_pushes_alone(hub, captioner, checkpoint):
    captioner.model.push_to_hub("model")
    assert_same_weights(AutoModel.from_pretrained(f"{USER}/model"), captioner.model)
    assert_nothing_private(hub.repos["models", f"{USER}/model"].files, checkpoint)


def test_remote_code_needs_no_import_and_leaves_later_saves_clean(
    hub, captioner, checkpoint, video, tmp_path
):
    publish_checkpoint(checkpoint, "model")
    snapshot_download(f"{USER}/model")
    script = f"""
import json, transformers
captioner = transformers.pipeline({TASK!r}, model="{USER}/model", trust_remote_code=True, device="cpu")
captioner.save_pretrained({str(tmp_path / "again")!r})
print(json.dumps([event["caption"] for event in captioner({video!r})]))
"""
    offline = {
        "HF_HOME": str(tmp_path / "home"),
        "HF_HUB_CACHE": constants.HF_HUB_CACHE,
        "HF_HUB_OFFLINE": "1",
    }
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | offline, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [event["caption"] for event in captioner(video)]
    assert not list((tmp_path / "again").glob("*.py"))


def test_publishing_a_runs_folder_sends_only_the_checkpoint_and_drops_stale_files(hub, checkpoint, tmp_path):
    publish_checkpoint(checkpoint, "model")
    repo = hub.repos["models", f"{USER}/model"]
    assert "training.json" in repo.files and not any("optimizer" in name for name in repo.files)
    assert_nothing_private(repo.files, checkpoint)

    other = shutil.copytree(checkpoint, tmp_path / "other", ignore=shutil.ignore_patterns("training.json"))
    (other / "README.md").write_text("---\nlicense: mit\n---\n\n# Mine\n\nMy own words.\n")
    publish_checkpoint(other, "model")
    assert "training.json" not in repo.files and b"My own words." in repo.files["README.md"]
    with pytest.raises(CheckpointError, match="not a checkpoint"):
        publish_checkpoint(checkpoint / "state", "model")


def test_a_runs_card_has_its_recipe_data_and_scores(checkpoint, tmp_path):
    write_card(folder := shutil.copytree(checkpoint, tmp_path / "run"))
    card = ModelCard.load(folder / "README.md")
    assert card.data.pipeline_tag == "video-text-to-text"
    for text in [
        "| scst | CIDEr | 31.26 |",
        r"| a\|&lt;b&gt;.json | 240 | 60 |",
        '"videos": "videos"',
        "Trained on text",
        "| image |",
    ]:
        assert text in card.text
    assert_nothing_private({"card": card.content.encode()}, checkpoint)


def test_publish_uploads_exactly_what_its_dry_run_writes(hub, checkpoint, tmp_path, capsys, monkeypatch):
    command = ["publish", "mine", "--model", str(checkpoint)]
    assert run([*command, "--dry-run", str(tmp_path / "dry")]) == 0
    folders = [Path(line) for line in capsys.readouterr().out.splitlines()]
    assert not hub.repos

    assert run(command) == 0
    assert len(capsys.readouterr().out.splitlines()) == len(hub.repos) == len(folders)
    for folder in folders:
        repo = hub.repos[folder.parent.name, f"{USER}/{folder.name}"]
        written = {f.relative_to(folder).as_posix(): f.read_bytes() for f in folder.rglob("*") if f.is_file()}
        assert repo.files == written and repo.private
        assert repo.sdk == ModelCard(written["README.md"].decode()).data.get("sdk")
        assert_nothing_private(written, checkpoint)
    parts = {"mine", "mine-ranker", "mine-context", "mine-topic-captioner", "mine-demo"}
    assert parts < {folder.name for folder in folders}

    monkeypatch.setattr(
        evaluate.config, "HUB_EVALUATE_URL", hub.url + "/spaces/{path}/resolve/{revision}/{name}"
    )
    monkeypatch.setattr(evaluate.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    monkeypatch.setattr(evaluate.config, "HF_EVALUATE_OFFLINE", False)
    metrics = {name: repo for (_, name), repo in hub.repos.items() if repo.sdk == "static"}
    assert metrics
    for name, repo in metrics.items():
        repo.private = False
        download = DownloadConfig(cache_dir=str(tmp_path / "metrics"))
        assert evaluate.load(name, download_config=download).inputs_description


@pytest.mark.parametrize(
    ("args", "token", "message"),
    [
        (["a/b/c"], TOKEN, "a/b/c: not a repository's name"),
        (["model"], "", "hf auth login"),
        (["model"], "expired", "hf auth login"),
        (["others/model", "--only", "checkpoint"], TOKEN, "others/model: the Hub refused (403"),
        (["a/b", "--dry-run", str(ROOT)], TOKEN, "must be new or empty"),
    ],
)
def test_publish_explains_a_refusal_in_one_line(hub, checkpoint, capsys, monkeypatch, args, token, message):
    monkeypatch.setenv("HF_TOKEN", token)
    assert run(["publish", "--model", str(checkpoint), *args]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line and not hub.repos


def test_the_space_asks_for_what_the_package_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert (ROOT / "space" / "requirements.txt").read_text().splitlines() == project["dependencies"]
    [gradio] = map(Requirement, project["optional-dependencies"]["demo"])
    assert ModelCard.load(ROOT / "space" / "README.md").data["sdk_version"] in gradio.specifier
