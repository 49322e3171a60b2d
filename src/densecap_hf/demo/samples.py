"""The samples in the gradio wheel, found without the seconds that importing gradio takes."""

import shutil
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from densecap_hf.errors import InputError

INSTALL_HINT = 'install the demo extra, with `pip install ".[demo]"` in the checkout'
SLIDES = ("cheetah1.jpg", "tower.jpg", "lion.jpg")
SLIDE_SECONDS = 6.4


def sample_video() -> Path:
    return _assets() / "videos" / "world.mp4"


def gather_examples(videos: Sequence[str], folder: Path) -> dict[str, Path]:
    """The demo's examples by title, copied into `folder`, from which alone it may serve them."""
    from densecap_hf.media import probe

    if not videos:
        earth = Path(shutil.copy(sample_video(), folder))
        return {"Three photographs": _slideshow(folder / "photographs.gif"), "The Earth at night": earth}
    examples = {}
    for number, video in enumerate(map(Path, videos)):
        probe(video)
        if video.stem in examples:
            raise InputError(f"{video}: another example has this name, which is its title")
        (folder / str(number)).mkdir()
        examples[video.stem] = Path(shutil.copy(video, folder / str(number)))
    return examples


def _assets() -> Path:
    spec = find_spec("gradio")
    if spec is None or spec.origin is None:
        raise InputError(f"the sample video comes with gradio: name a video of your own, or {INSTALL_HINT}")
    return Path(spec.origin).parent / "media_assets"


def _slideshow(target: Path) -> Path:
    """Each of gradio's videos is one scene, so its photographs make the example that has several."""
    from PIL import Image, ImageOps

    slides = [
        ImageOps.fit(Image.open(_assets() / "images" / name).convert("RGB"), (640, 360)) for name in SLIDES
    ]
    slides[0].save(target, save_all=True, append_images=slides[1:], duration=SLIDE_SECONDS * 1000)
    return target
