"""Keeps a user's folders and tokens out of what is published."""

import re
from pathlib import PureWindowsPath
from typing import Any

_LOCAL_PATH = re.compile(r"[/\\~]|\.\.[/\\]|[A-Za-z]:[/\\]|file:")
_TOKEN = re.compile(r"hf_[A-Za-z0-9]{30,}")
# A URL's user and password, and its query, which holds the signature of a signed link.
_URL_SECRETS = re.compile(r"^(\w+://)(?:[^/]*@)?([^?]*).*", re.DOTALL)


def is_local_path(text: str) -> bool:
    return bool(_LOCAL_PATH.match(text))


def anonymised(content: Any) -> Any:
    """JSON content with each path outside the working folder cut to its last part, and no credentials."""
    if isinstance(content, dict):
        return {anonymised(key): anonymised(value) for key, value in content.items()}
    if isinstance(content, list):
        return [anonymised(value) for value in content]
    if not isinstance(content, str):
        return content
    text = PureWindowsPath(content).name if is_local_path(content) else content  # It knows both slashes.
    return _TOKEN.sub("hf_...", _URL_SECRETS.sub(r"\1\2", text))
