"""The Space: the demo of `densecap demo`. Videos put in `examples/` beside this file become its examples."""

import os
from pathlib import Path

from densecap_hf.demo.server import serve
from densecap_hf.pipeline import load_pipeline

if __name__ == "__main__":
    examples = sorted(str(video) for video in Path(__file__).parent.glob("examples/[!.]*"))
    # Spaces set this variable to the address that their proxy reaches.
    serve(load_pipeline(), host=os.environ.get("GRADIO_SERVER_NAME", "127.0.0.1"), examples=examples)
