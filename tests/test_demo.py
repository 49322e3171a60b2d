"""The demo in the chromium on PATH."""

import json
import shutil
import subprocess
import sys
import time
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright
from tiny import tiny_checkpoint
from videos import write_video

from densecap_hf.cli.main import run
from densecap_hf.demo.limits import Limits
from densecap_hf.demo.server import running
from densecap_hf.pipeline import load_pipeline
from densecap_hf.writers import to_srt, to_vtt

FAKE_CAMERA = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
SCENES = [(6, 1), (7, 2), (6, 3), (5, 4)]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    tiny_checkpoint(folder := tmp_path_factory.mktemp("model"))
    return str(folder)


@pytest.fixture(scope="module")
def captioner(checkpoint):
    return load_pipeline(checkpoint, "cpu")


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")  # None stands for Playwright's own.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", "--disable-quic", *FAKE_CAMERA]
        )


@pytest.fixture(scope="module")
def demo(captioner, browser, tmp_path_factory):
    """It runs with an ffmpeg on PATH that only leaves a trace."""
    folder = tmp_path_factory.mktemp("demo")
    for tool in ("ffmpeg", "ffprobe"):
        (folder / tool).write_text(f"#!/bin/sh\n: > '{folder}/called'\nexit 1\n")
        (folder / tool).chmod(0o755)
    example = write_video(folder / "Colours & more.mp4", SCENES[:2], fps=2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder))
        with running(
            captioner, examples=[str(example)], limits=Limits(max_megabytes=2, max_seconds=40)
        ) as address:
            yield SimpleNamespace(address=address, example=example, ffmpeg_trace=folder / "called")


@pytest.fixture(scope="module")
def pages(browser, demo):
    """Two visitors, at a desk and on a phone. Whatever a page asks of another host is blocked and noted."""
    pages, outside = [], []
    for width in (1280, 390):
        page = browser.new_page(viewport={"width": width, "height": 900})
        page.set_default_timeout(60_000)
        page.route(
            lambda url: not url.startswith(demo.address),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        page.goto(demo.address)
        pages.append(page)
    yield pages
    assert not outside and not demo.ffmpeg_trace.exists()


@pytest.fixture
def page(pages):
    return pages[0]


def upload(page, path):
    page.get_by_role("tab", name="Upload").click()
    page.set_input_files("#upload input[type=file]", path)


def expect_events(page, events):
    expect(page.locator(".dc-caption")).to_have_text([event["caption"] for event in events])
    for shown, event in zip(page.locator(".dc-event").all(), events, strict=True):
        expect(shown).to_have_attribute("data-end", f"{event['end']:.3f}")
    expect(page.locator(".dc-bar")).to_have_count(len(events))


def expect_player(page, condition):
    page.wait_for_function(
        f"() => {{ const video = document.querySelector('.dc-player'); return video && {condition} }}"
    )


def download(page, name):
    with page.expect_download() as event:
        page.get_by_role("link", name=name, exact=True).click()
    return event.value.suggested_filename, Path(event.value.path()).read_text(encoding="utf-8")


def test_a_visitor_uploads_seeks_switches_views_and_downloads(page, captioner, tmp_path, monkeypatch):
    video = str(write_video(tmp_path / "holiday é.mp4", SCENES, fps=2))
    story, ranked, own = (
        captioner(video),
        captioner(video, select="ranked"),
        captioner(video, segments=[(7, 12.5)]),
    )
    upload(page, video)
    expect_events(page, story)
    expect_player(page, f"video.textTracks[0]?.cues?.length === {len(story)}")
    expect(page.get_by_role("img", name="scores over time")).to_be_visible()
    assert page.locator(".dc-event img").first.evaluate("picture => picture.naturalWidth") > 0
    assert download(page, "VTT") == ("holiday é.vtt", to_vtt(story))
    assert download(page, "SRT") == ("holiday é.srt", to_srt(story))
    assert json.loads(download(page, "JSON")[1]) == {"holiday é.mp4": story}

    monkeypatch.setattr(captioner.extractor, "stream", None)  # The other views must not read features again.
    page.locator("#view").get_by_text("Ranked").click()
    expect_events(page, ranked)
    latest = max(range(len(ranked)), key=lambda index: ranked[index]["start"])
    assert ranked[latest]["start"] > 1
    page.locator(".dc-player").evaluate("video => video.onseeked = () => window.landed = video.currentTime")
    page.locator(".dc-event").nth(latest).click()
    expect_player(page, f"Math.abs(window.landed - {ranked[latest]['start']}) < 0.5")

    page.locator("#view").get_by_text("Your own span").click()
    page.get_by_label("number input for Start").fill("7")
    for end in ("3", "12.5"):
        page.get_by_label("number input for End").fill(end)
        page.get_by_role("button", name="Caption this span").click()
        expect(page.locator("#status [role=alert]")).to_have_text(
            ["The span must end after it starts."] if end == "3" else []
        )
    expect_events(page, own)
    expect_player(page, "video.textTracks[0]?.cues?.[0]?.startTime === 7")


def test_two_visitors_at_once_each_get_their_own_result(pages, captioner, tmp_path):
    videos = [str(write_video(tmp_path / str(n) / "clip.mp4", [(9 + 8 * n, n + 7)], fps=2)) for n in range(2)]
    results = [(captioner(video), captioner(video, select="ranked")) for video in videos]
    assert results[0] != results[1]
    for page, video in zip(pages, videos, strict=True):
        upload(page, video)
    for page, (story, ranked), seconds in zip(pages, results, (9, 17), strict=True):
        expect_player(page, f"Math.round(video.duration) === {seconds}")
        expect_events(page, story)
        page.locator("#view").get_by_text("Ranked").click()
        expect_events(page, ranked)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_bad_files_get_a_readable_error_and_no_result(page, tmp_path):
    (tmp_path / "broken.mp4").write_text("not a video\n" * 50)
    real = write_video(tmp_path / "real.mp4")
    (tmp_path / "playlist.mp4").write_text(f"ffconcat version 1.0\nfile '{real}'\n")
    write_video(tmp_path / "long.mp4", [(41, 0)], fps=1)
    write_video(tmp_path / "live.webm", [(41, 0)], fps=1, container_options={"live": "1"})
    too_long = "longer than this demo's limit of 40 seconds"
    for name, cause in [
        ("broken.mp4", "not a video"),
        ("playlist.mp4", ""),
        ("long.mp4", too_long),
        ("live.webm", too_long),
    ]:
        upload(page, tmp_path / name)
        alert = page.locator("#status [role=alert]")
        expect(alert).to_contain_text(f"{name}: {cause}")
        assert alert.inner_text().startswith(name)
        expect(page.locator("#results")).to_be_hidden()

    (tmp_path / "large.mp4").write_bytes(bytes(3 * 2**20))
    upload(page, tmp_path / "large.mp4")
    expect(alert).to_have_text("large.mp4: larger than this demo's limit of 2 MB")


def test_a_video_that_browsers_cannot_play_gets_a_preview(page, tmp_path):
    upload(page, write_video(tmp_path / "old.avi", [(5, 1)]))
    expect_player(page, "video.videoWidth > 0 && Math.round(video.duration) === 5")


def test_an_example_runs_at_a_click_and_captions_stay_text(page, demo, captioner, monkeypatch):
    caption = "<img src=x onerror=document.title=1> {{value}} ${1+1} &amp; `"
    events = [event | {"caption": caption} for event in captioner(str(demo.example))]
    monkeypatch.setattr(type(captioner), "__call__", lambda *_, **__: events)
    page.get_by_role("button", name="Colours & more").click()
    expect_events(page, events)
    expect_player(
        page, f"video.textTracks[0]?.cues?.[0]?.getCueAsHTML().textContent === {json.dumps(caption)}"
    )
    assert page.title() != "1"


def test_a_recording_is_captioned(page):
    page.get_by_role("tab", name="Record").click()
    page.get_by_role("button", name="Start recording").click()
    page.wait_for_function("document.querySelector('#recorder video').currentTime > 1")
    page.get_by_role("button", name="Stop and caption").click()
    expect(page.get_by_role("link", name="VTT")).to_have_attribute("download", "recording.vtt")
    expect_player(page, "Number.isFinite(video.duration) && video.videoWidth > 0")


def test_it_fetches_no_address_and_serves_no_other_file(demo, tmp_path):
    other = write_video(tmp_path / "other.mp4")
    with (
        HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as bystander,
        httpx.Client(base_url=demo.address + "gradio_api") as client,
    ):
        url = f"http://127.0.0.1:{bystander.server_port}/a.mp4"
        for refusal in (
            client.get(f"file={url}"),
            client.get(f"file/{url}"),
            client.post("process_recording"),
        ):
            assert (refusal.status_code, "not addresses" in refusal.text) == (403, True)
        assert client.get(f"file={other}").status_code == 403
        assert client.post("upload", files={"files": ("a.mp4", bytes(3 * 2**20))}).status_code == 413
        meta = {"_type": "gradio.FileData"}
        for request, answer in [
            ({"fn_index": 0, "data": [{"path": url, "meta": meta}]}, "not addresses"),
            ({"fn_index": 0, "data": [{"path": str(other), "meta": meta}]}, '"success":false'),
            ({"fn_index": 1, "data": [], "event_data": {"path": url}}, "No video arrived"),
            ({"fn_index": 1, "data": [], "event_data": {"path": str(other)}}, "cannot be accessed"),
        ]:
            client.post("queue/join", json=request | {"session_hash": "visitor"})
            assert answer in client.get("queue/data?session_hash=visitor", timeout=60).text


def test_uploads_are_deleted_in_time(captioner, demo):
    with running(captioner, examples=[str(demo.example)], limits=Limits(keep_seconds=1)) as address:
        [path] = httpx.post(f"{address}gradio_api/upload", files={"files": ("a.mp4", b"video")}).json()
        assert Path(path).exists()
        for _ in range(300):
            if not Path(path).parent.exists():
                break
            time.sleep(0.1)
        assert not Path(path).parent.exists()


def test_the_published_space_runs_on_loopback_from_its_own_folder(checkpoint, tmp_path):
    assert run(["publish", "a/b", "--model", checkpoint, "--only", "space", "--dry-run", str(tmp_path)]) == 0
    space = tmp_path / "spaces" / "b-demo"
    (space / "densecap_hf" / "demo" / "demo.css").write_text("#from-the-space {}")
    with subprocess.Popen([sys.executable, "app.py"], cwd=space, stdout=subprocess.PIPE, text=True) as app:
        try:
            address = app.stdout.readline().split()[-1]
            config = httpx.get(f"{address}config").json()
            [path] = httpx.post(f"{address}gradio_api/upload", files={"files": ("a.mp4", b"video")}).json()
        finally:
            app.terminate()
    assert urlsplit(address).hostname == "127.0.0.1" and not config["analytics_enabled"]
    assert "#from-the-space" in config["css"] and "Three photographs" in json.dumps(config)
    assert app.returncode == 0 and not Path(path).exists()
