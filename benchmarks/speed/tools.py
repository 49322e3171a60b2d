"""The command line, feature extraction for training, and the demo."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from accelerate import PartialState

from benchmarks.speed.bench import Bench, Rows, seconds
from densecap_hf.backbones import I3DConfig, I3DModel, VGGishConfig, VGGishModel
from densecap_hf.demo.limits import Limits
from densecap_hf.demo.visit import Visit
from densecap_hf.features import FeatureExtractor, describe_backbone
from densecap_hf.segments import FeatureSettings
from training.data.extraction import extract_folder


def command_line(bench: Bench) -> Rows:
    def run(*arguments: str | Path, repeats: int = 1) -> float:
        command = [Path(sys.executable).with_name(str(arguments[0])), *arguments[1:]]
        return seconds(subprocess.run, command, check=True, capture_output=True, repeats=repeats)

    for name, taken, other, other_taken in [
        (
            "`densecap --help`",
            run("densecap", "--help", repeats=5),
            "starting Python",
            run("python", "-c", "", repeats=5),
        ),
        (
            "`densecap caption`, cold",
            run("densecap", "caption", bench.long_video, *bench.options),
            "a warm call",
            bench.warm_seconds,
        ),
    ]:
        yield {"command": name, "time": f"{taken:.2f} s", "beside": f"{other}, {other_taken:.2f} s"}


def extraction(bench: Bench) -> Rows:
    """Into a store with the checkpoint's backbone, loading included; then each of the report's, warm."""
    settings, state = (
        bench.captioner.model.config.feature_settings,
        PartialState(cpu=bench.device.type == "cpu"),
    )

    def row(name: str, segments: int, taken: float) -> dict[str, str | int]:
        return {
            "features": name,
            "segments": segments,
            "time": f"{taken:.1f} s",
            "a segment": f"{1000 * taken / segments:.0f} ms",
            "time / bare SigLIP": f"{taken / segments / bench.bare_seconds_a_frame:.2f}",
        }

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for count in (1,) if bench.quick else (3, 24):
            videos = folder / f"videos-{count}"
            videos.mkdir()
            for clip in bench.clips[:count]:
                shutil.copy(clip, videos)
            arguments = videos, folder / f"store-{count}", settings, state
            taken, store = seconds(extract_folder, *arguments), extract_folder(*arguments)
            yield row(f"{count} clips to a store", sum(len(store[video]) for video in store.ids), taken)

        # Random weights take as long as trained ones.
        I3DModel(I3DConfig(num_frames=8 if bench.quick else 64)).save_pretrained(folder / "i3d")
        VGGishModel(VGGishConfig()).save_pretrained(folder / "vggish")
        for backbone in (
            describe_backbone("image", "microsoft/resnet-50"),
            describe_backbone("motion", str(folder / "i3d")),
            describe_backbone("audio", str(folder / "vggish")),
        ):
            extractor = FeatureExtractor(FeatureSettings((backbone,)), bench.device)
            segments = len(extractor.extract(bench.short_video).features)
            yield row(Path(str(backbone.name)).name, segments, seconds(extractor.extract, bench.short_video))


def demo(bench: Bench) -> Rows:
    """What the server does between an upload and its story. The first file needs a playable copy."""
    visits = []

    def upload(path: Path, folder: str) -> None:
        visits.append(Visit.open(bench.captioner, path, Path(folder), Limits(), lambda *_: None))
        visits[-1].view("story")
        bench.captioner.proposal_scores(visits[-1].features)

    for path in dict.fromkeys([bench.data / "videos/book.mkv", bench.short_video, bench.long_video]):
        plain = bench.warm_seconds if path == bench.long_video else seconds(bench.captioner, path)
        with tempfile.TemporaryDirectory() as folder:
            taken = seconds(upload, path, folder)
        yield {
            "video": f"{visits[-1].features.duration:.0f} s {path.suffix}",
            "upload to story": f"{taken:.2f} s",
            "over a warm call": f"{taken / plain:.2f}",
            "switch to ranked": f"{seconds(visits[-1].view, 'ranked'):.2f} s",
            "own span": f"{seconds(visits[-1].add_span, 0, 3, Limits()):.2f} s",
        }
