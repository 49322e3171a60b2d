"""Uploads are read as local files, by `densecap_hf.media` alone.

Left to itself, Gradio fetches a URL that a client gives in place of a file, and has a route that hands an
upload to the system's ffmpeg.
"""

import re
from typing import Any

import gradio as gr
from gradio_client.utils import is_file_obj, is_http_url_like, traverse
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

REFUSAL = "This demo reads uploaded files, not addresses."
_UNWANTED_ROUTE = re.compile(r"/file[=/]https?:|/gradio_api/process_recording")


class LocalBlocks(gr.Blocks):
    """Refuses a URL as any control's value."""

    async def preprocess_data(self, block_fn: Any, inputs: list[Any], *args: Any, **kwargs: Any) -> Any:
        traverse(inputs, _refuse_url, is_file_obj)
        return await super().preprocess_data(block_fn, inputs, *args, **kwargs)


class LocalFilesMiddleware:
    """Refuses the routes that would fetch a URL or run ffmpeg."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if _UNWANTED_ROUTE.search(scope.get("path", "")):
            await PlainTextResponse(REFUSAL, status_code=403)(scope, receive, send)
        else:
            await self.app(scope, receive, send)


def _refuse_url(file: dict[str, Any]) -> None:
    if is_http_url_like(file["path"]):
        raise gr.Error(REFUSAL, print_exception=False)
