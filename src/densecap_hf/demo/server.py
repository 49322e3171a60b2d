"""Runs the demo, and deletes what visitors leave."""

import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import gradio as gr
from starlette.middleware import Middleware

from densecap_hf.demo.app import Demo
from densecap_hf.demo.layout import asset
from densecap_hf.demo.limits import Limits
from densecap_hf.demo.local_only import LocalFilesMiddleware
from densecap_hf.demo.samples import gather_examples
from densecap_hf.pipeline import DenseCaptionPipeline
from densecap_hf.writers.page import STYLE

DEFAULT_LIMITS = Limits()


def serve(
    captioner: DenseCaptionPipeline,
    host: str = "127.0.0.1",
    port: int | None = None,
    examples: Sequence[str] = (),
    limits: Limits = DEFAULT_LIMITS,
) -> None:
    """Serve until the process is interrupted or terminated."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the uploads are deleted then too.
    with running(captioner, host, port, examples, limits) as address, suppress(KeyboardInterrupt):
        print(f"The demo is at {address}", flush=True)
        while True:
            time.sleep(1)


@contextmanager
def running(
    captioner: DenseCaptionPipeline,
    host: str = "127.0.0.1",
    port: int | None = None,
    examples: Sequence[str] = (),
    limits: Limits = DEFAULT_LIMITS,
) -> Iterator[str]:
    """Serve in the background and yield the address. Without `examples`, gradio's samples are offered."""
    captioner.extractor.encoders  # noqa: B018 (so that no visitor waits for the backbones to download)
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="densecap-demo-"))).resolve()
        uploads, offered = root / "uploads", root / "examples"
        uploads.mkdir()
        offered.mkdir()
        stack.enter_context(_as_gradios_folder(uploads))
        stack.enter_context(_sweeping(uploads, limits.keep_seconds))
        blocks = Demo(captioner, uploads, gather_examples(examples, offered), limits).blocks
        stack.callback(blocks.close, verbose=False)
        _, address, _ = blocks.launch(
            server_name=host,
            server_port=port,
            share=False,
            max_file_size=f"{limits.max_megabytes}mb",
            allowed_paths=[str(offered)],
            app_kwargs={"middleware": [Middleware(LocalFilesMiddleware)]},
            # Gradio's own fonts would come from Google.
            theme=gr.themes.Default(
                primary_hue="indigo",
                neutral_hue="slate",
                font=["system-ui", "sans-serif"],
                font_mono=["monospace"],
            ),
            css=STYLE + asset("demo.css"),
            head=f"<script>{asset('demo.js')}</script>",
            footer_links=[],
            run_history=False,
            enable_monitoring=False,
            ssr_mode=False,
            prevent_thread_lock=True,
            quiet=True,
        )
        yield address


@contextmanager
def _as_gradios_folder(folder: Path) -> Iterator[None]:
    """Gradio's default is shared with other apps, and readable by every user of the machine."""
    before = os.environ.get("GRADIO_TEMP_DIR", "")
    os.environ["GRADIO_TEMP_DIR"] = str(folder)
    try:
        yield
    finally:
        os.environ["GRADIO_TEMP_DIR"] = before


@contextmanager
def _sweeping(folder: Path, keep_seconds: float) -> Iterator[None]:
    """Gradio's `delete_cache` would miss the previews and the uploads that broke off."""
    stopped = threading.Event()

    def sweep() -> None:
        while not stopped.wait(keep_seconds / 60):
            for entry in folder.glob("*"):
                with suppress(FileNotFoundError):
                    if time.time() - entry.stat().st_mtime > keep_seconds:
                        shutil.rmtree(entry, ignore_errors=True) if entry.is_dir() else entry.unlink()

    threading.Thread(target=sweep, daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
