import json
import signal
import subprocess
import sys
import time

import torch
from launching import (
    ENVIRONMENT,
    LAUNCH,
    PARTS,
    ROOT,
    SIZES,
    run,
    scenes,
    scores,
    watching_gradients,
    weights,
    write_recipe,
)
from safetensors import safe_open
from videos import tiny_backbones, write_video

from training.data.store import FeatureStore


def test_two_processes_share_the_extraction_and_get_the_gradients_of_one(tmp_path):
    for video in range(12):
        write_video(tmp_path / f"videos/v_{video}.mp4", scenes(video), fps=1)
    backbones = {"image": tiny_backbones(tmp_path / "tiny")["image"]}
    # Each process draws its own dropout masks.
    path = write_recipe(tmp_path, model=SIZES | {"dropout": 0}, backbones=backbones)
    recipe = json.loads(path.read_text())
    recipe["data"][0] |= {"videos": str(tmp_path / "videos"), "features": None}
    path.write_text(json.dumps(recipe))

    # Without a GPU this flag still starts the processes, which then work on the CPU.
    options = ["--multi_gpu", "--num_processes=2", "--main_process_ip=127.0.0.1", "--main_process_port=0"]
    command = [*LAUNCH, *options, ROOT / "tests/launching.py", path, tmp_path]
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[-3000:]
    with watching_gradients() as alone:
        run(path, f"output={tmp_path / 'alone'}")

    assert len(FeatureStore.open(tmp_path / "model-work/features-0").ids) == 12
    assert len(alone) == 6 * len(PARTS)
    for process in range(2):
        shared = torch.load(tmp_path / f"{process}-of-2.pt", weights_only=True)
        torch.testing.assert_close(shared, alone, rtol=1e-3, atol=1e-4)
    torch.testing.assert_close(scores(tmp_path / "model"), scores(tmp_path / "alone"), rtol=1e-3, atol=1e-4)


def saved_step(state, stage):
    if not state.exists():
        return 0
    with safe_open(state, framework="pt") as file:
        return json.loads(file.metadata()["state"])["stages"].get(stage, {"step": 0})["step"]


def test_a_run_killed_mid_epoch_resumes_to_the_same_weights(tmp_path):
    recipe, state = write_recipe(tmp_path), tmp_path / "model-work/state.safetensors"
    settings = ["stages.attention.epochs=8", "stages.attention.batch_size=1", "stages.scst=null"]
    command = [sys.executable, ROOT / "training/train.py", recipe, "--set", *settings]
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                # It is held still for each look, so that it dies at the step that was seen.
                process.send_signal(signal.SIGSTOP)
                if (step := saved_step(state, "attention")) > 9 and 0 < step % 9 < 7:
                    break
                process.send_signal(signal.SIGCONT)
                time.sleep(0.02)
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL
    step = saved_step(state, "attention")
    assert step % 9

    with watching_gradients() as remaining:
        run(recipe, *settings)
    run(recipe, *settings, f"output={tmp_path / 'unbroken'}")
    assert len(remaining) == 72 - step + 6
    torch.testing.assert_close(weights(tmp_path / "model"), weights(tmp_path / "unbroken"), rtol=0, atol=0)
