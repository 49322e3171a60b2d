import json
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import srt
import webvtt
from tiny import tiny_checkpoint
from videos import write_video

from densecap_hf.annotations import read_submission
from densecap_hf.cli.main import run
from densecap_hf.features import FeatureExtractor
from densecap_hf.pipeline import load_pipeline


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    tiny_checkpoint(folder := tmp_path_factory.mktemp("model"))
    return str(folder)


@pytest.fixture(autouse=True)
def clips(tmp_path, monkeypatch):
    """The working folder has clips/a.mp4, b.mp4 and c.mp4, of 6, 8 and 10 seconds."""
    monkeypatch.chdir(tmp_path)
    return [
        str(write_video(f"clips/{name}.mp4", [(3, n), (3 + 2 * n, n + 5)], fps=2))
        for n, name in enumerate("abc")
    ]


@pytest.fixture
def caption(model, capsys):
    def call(*args, status=0):
        capsys.readouterr()
        assert run(["caption", "--model", model, *args]) == status
        return capsys.readouterr()

    return call


class Reads(list):
    """The videos whose features were computed. Reaching `interrupt_at` is a Ctrl-C."""

    interrupt_at = None


@pytest.fixture
def reads(monkeypatch):
    reads, stream = Reads(), FeatureExtractor.stream

    def watched(self, sources, progress=None):
        for source, features in zip(sources, stream(self, sources, progress), strict=True):
            if source == reads.interrupt_at:
                raise KeyboardInterrupt
            reads.append(source)
            yield features

    monkeypatch.setattr(FeatureExtractor, "stream", watched)
    return reads


def files_in(folder):
    return sorted(file.relative_to(folder).as_posix() for file in Path(folder).rglob("*") if file.is_file())


def test_every_format_has_the_pipelines_events(caption, model):
    events = load_pipeline(model)("clips/a.mp4")
    sentences = [event["caption"] for event in events]
    assert events
    assert json.loads(caption("clips/a.mp4", "--format", "json").out) == {"clips/a.mp4": events}
    assert [
        cue.text for cue in webvtt.from_string(caption("clips/a.mp4", "--format", "vtt").out)
    ] == sentences
    assert [cue.content for cue in srt.parse(caption("clips/a.mp4", "--format", "srt").out)] == sentences
    assert [line.split("  ")[-1] for line in caption("clips/a.mp4").out.splitlines()] == [
        "clips/a.mp4",
        *sentences,
    ]
    assert caption("clips/a.mp4", "--format", "activitynet", "--output", "s.json") == ("", "")
    assert [prediction["sentence"] for prediction in read_submission("s.json")["a"]] == sentences
    caption("clips/a.mp4", "--output", "page.html")
    assert Path("page.html").read_text().count("<img ") == len(events)


def test_ranked_with_top_k(caption, model):
    printed = caption("clips/c.mp4", "--select", "ranked", "--top-k", "2", "--format", "json").out
    assert json.loads(printed)["clips/c.mp4"] == load_pipeline(model)("clips/c.mp4", select="ranked", top_k=2)


def test_with_no_video_it_captions_the_sample(caption):
    out, err = caption("--format", "json")
    [(path, events)] = json.loads(out).items()
    assert "gradio" in path and events and "sample" in err


def test_without_gradio_the_sample_and_the_demo_say_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "gradio", None)
    assert (run(["caption"]), run(["demo"])) == (1, 1)
    assert capsys.readouterr().err.count('pip install ".[demo]"') == 2


def test_a_url_is_captioned_as_its_file_is(caption):
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory="clips")
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        caption(f"http://127.0.0.1:{server.server_port}/a.mp4?v=1", "--format", "srt", "--output", "out/")
        server.shutdown()
    assert Path("out/a.srt").read_text() == caption("clips/a.mp4", "--format", "srt").out


def test_segments_are_captioned_and_one_videos_bad_span_stops_no_other(caption):
    spans = {"v_a": {"timestamps": [[3, 6], ["0:00", "0:02.5"]]}, "b": {"timestamps": [[50, 60]]}}
    Path("spans.json").write_text(json.dumps(spans), encoding="utf-8-sig")
    out, err = caption("clips", "--segments", "spans.json", "--format", "json", status=1)
    assert {path: [(e["start"], e["end"]) for e in events] for path, events in json.loads(out).items()} == {
        "clips/a.mp4": [(3, 6), (0, 2.5)]
    }
    assert "clips/b.mp4: in spans.json: span 1: [50, 60] is out of range" in err
    assert "clips/c.mp4: spans.json has no video 'c'" in err


def test_bad_files_get_a_line_each_and_the_rest_finish(caption, clips):
    Path("clips/0 empty.mp4").touch()
    Path("clips/b notes.mp4").write_text("not a video\n" * 20)
    bad = ["clips/0 empty.mp4", "clips/b notes.mp4", "missing.mp4", "x" * 300 + ".mp4"]
    err = caption("clips", *bad[2:], "--output", "out.json", status=1).err
    assert list(json.loads(Path("out.json").read_text())) == clips
    *lines, tally = err.splitlines()
    assert sorted(line.split(": ")[1] for line in lines) == bad
    assert tally == "densecap: captioned 3 of 7 videos"


def test_files_with_one_stem_get_their_own_outputs(caption):
    for copy in ("clips/a.mov", "clips/sub/a.mp4", "other/B.mp4", "other/c.mp4"):
        Path(copy).parent.mkdir(exist_ok=True)
        shutil.copy("clips/a.mp4", copy)
    caption("clips", "other", "clips/a.mp4", "--format", "vtt", "--output", "out")
    written = files_in("out")
    assert len({name.casefold() for name in written}) == len(written) == 7
    assert {"a.mp4.vtt", "a.mov.vtt", "sub/a.vtt"} < set(written)
    assert "have the same id" in caption("clips", "--format", "activitynet", status=1).err


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["clips/a.mp4", "--output", "clips/a.mp4"], "would overwrite an input"),
        (["--output", "clips/a.mp4", "clips/b.mp4"], "named like a video"),
        (["clips", "--format", "srt"], "give --output a folder"),
        (["clips", "--output", "clips/a.mp4/out.json"], "clips/a.mp4: is a file"),
        (["clips", "--segments", "nothing.json"], "nothing.json: No such file"),
        (["clips", "--segments", "s.json", "--top-k", "2"], "takes no --select or --top-k"),
        (["empty"], "empty: no video files"),
        (["clips", "--model", "empty"], "empty"),
        (["clips", "--device", "abacus"], "abacus"),
    ],
)
def test_a_bad_command_gets_one_line_and_changes_nothing(caption, args, message):
    Path("empty").mkdir()
    before = {name: Path(name).read_bytes() for name in files_in(".")}
    out, err = caption(*args, status=1)
    assert out == "" and message in err and len(err.splitlines()) == 1
    assert {name: Path(name).read_bytes() for name in files_in(".")} == before


def test_a_failed_write_leaves_the_old_output(caption, monkeypatch):
    def half(path, content):
        path.write_text("{")
        raise OSError(28, "No space left on device")

    Path("out.json").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", half)
    assert (
        "out.json: can't be written: No space" in caption("clips/a.mp4", "--output", "out.json", status=1).err
    )
    assert Path("out.json").read_text() == "old" and not list(Path().glob(".*"))


@pytest.mark.parametrize("output", ["out/", "out/all.json"])
def test_an_interrupted_run_keeps_its_results_and_resumes(caption, clips, reads, output):
    def results():
        return {k: v for file in Path("out").glob("*.json") for k, v in json.loads(file.read_text()).items()}

    unbroken = json.loads(caption("clips", "--format", "json").out)
    reads.interrupt_at = clips[2]
    caption("clips", "--format", "json", "--output", output, status=130)
    assert sorted(results()) == clips[:2]

    reads.clear()
    reads.interrupt_at = None
    caption("clips", "--format", "json", "--output", output)
    assert reads == clips[2:] and results() == unbroken
    assert not any(name.startswith(".") for name in files_in("out"))


def test_resuming_redoes_what_a_new_file_or_option_would_change(caption, clips, reads):
    Path("clips/broken.mp4").write_text("keeps the run unfinished")
    caption("clips", "--output", "out.json", status=1)
    write_video(clips[1], [(5, 9)], fps=2)
    for options, redone in [([], clips[1:2]), (["--select", "ranked"], clips)]:
        reads.clear()
        caption("clips", "--output", "out.json", *options, status=1)
        assert reads == [*redone[:2], "clips/broken.mp4", *redone[2:]]


def test_progress_shows_on_a_terminal_only(caption, monkeypatch):
    assert caption("clips").err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    out, err = caption("clips", "--format", "json")
    assert "0/3" in err and "b.mp4" in err and len(json.loads(out)) == 3


def test_two_processes_share_a_folder_and_give_one_result(caption, model):
    alone = json.loads(caption("clips", "--device=cpu", "--format=json").out)
    Path("clips/d.mp4").touch()  # Falls to the second process, and only to it.
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes=2"]
    command = ["-m", "densecap_hf.cli", "caption", "clips", "--model", model, "--device=cpu", "--format=json"]
    done = subprocess.run(
        [*launch, "--main_process_port=0", *command], capture_output=True, text=True, timeout=300
    )
    assert done.returncode != 0 and done.stderr.count("densecap: clips/d.mp4: ") == 1, done.stderr
    shared = json.loads(done.stdout)
    assert list(shared) == list(alone)
    for path, events in alone.items():
        assert shared[path] == [pytest.approx(event, abs=1e-5) for event in events]


@pytest.mark.parametrize("args", [["--help"], ["caption", "missing.mp4"]])
def test_help_and_a_missing_file_need_no_heavy_import(args):
    script = "import _densecap_launcher as launcher; launcher.main()"
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", script, *args], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "densecap_hf.cli.main" in imported and not imported & {"torch", "transformers", "gradio"}
    assert "usage: densecap" in done.stdout or "densecap: missing.mp4: " in done.stderr
