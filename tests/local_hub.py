"""A loopback server that speaks as much of the Hub's HTTP API as uploads and downloads need.

Large files go through Git LFS. The Hub's other transport, Xet, is not spoken.
"""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import huggingface_hub
import pytest
import transformers.utils.hub
from huggingface_hub import RepoCard, constants
from huggingface_hub.utils._http import default_client_factory

USER, TOKEN = "someone", "hf_" + "x" * 34
REPO = r"([\w.-]+/[\w.-]+)"


@dataclass
class Repo:
    private: bool
    sdk: str | None
    branches: dict = field(default_factory=lambda: {"main": "0" * 40})
    commits: dict = field(default_factory=lambda: {"0" * 40: {}})

    @property
    def files(self):
        return self.commits[self.branches["main"]]


class Refusal(Exception):
    """Its arguments are the status and the `X-Error-Code`."""


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.reply_headers, path, status = {}, urlsplit(self.path).path, 200
        try:
            for pattern, route in ROUTES.items():
                if match := re.fullmatch(pattern, path):
                    content = route(self, *(unquote(part) for part in match.groups("models")))
                    break
            else:
                raise Refusal(404, "EntryNotFound")
        except Refusal as refusal:
            status, code = refusal.args
            self.reply_headers["X-Error-Code"], content = code, {"error": code}
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for header in {"Content-Length": len(content), **self.reply_headers}.items():
            self.send_header(*header)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def whoami(self):
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            raise Refusal(401, "Invalid credentials")
        return {"name": USER}

    def find(self, kind, name, revision="main"):
        if not (repo := self.server.repos.get((kind, name))):
            raise Refusal(404, "RepoNotFound")
        if repo.private or self.command == "POST":
            self.whoami()
        if (commit := repo.branches.get(revision, revision)) not in repo.commits:
            raise Refusal(404, "RevisionNotFound")
        self.reply_headers["X-Repo-Commit"] = commit
        return repo, commit

    def url(self, kind, name):
        return f"{self.server.url}/{'spaces/' if kind == 'spaces' else ''}{name}"

    def create(self):
        request = json.loads(self.body)
        if (owner := self.whoami()["name"]) != (request["organization"] or owner):
            raise Refusal(403, "No rights in this namespace")
        key = (f"{request.get('type', 'model')}s", f"{owner}/{request['name']}")
        self.server.repos.setdefault(key, Repo(request.get("visibility") == "private", request.get("sdk")))
        return {"url": self.url(*key)}

    def validate(self):
        assert RepoCard(json.loads(self.body)["content"]).data.to_dict()
        return {}

    def branch(self, kind, name, branch):
        repo, commit = self.find(kind, name)
        repo.branches.setdefault(branch, commit)
        return {}

    def preupload(self, kind, name, revision):
        self.find(kind, name, revision)
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "lfs" if path.endswith(".safetensors") else "regular" for path in paths}
        return {
            "files": [{"path": p, "uploadMode": mode, "shouldIgnore": False} for p, mode in modes.items()]
        }

    def lfs_batch(self):
        objects = json.loads(self.body)["objects"]
        return {"objects": [o | {"actions": {"upload": {"href": f"{self.server.url}/lfs"}}} for o in objects]}

    def lfs_put(self):
        self.server.blobs[hashlib.sha256(self.body).hexdigest()] = self.body
        return {}

    def commit(self, kind, name, branch):
        repo, parent = self.find(kind, name, branch)
        files = dict(repo.commits[parent])
        for line in map(json.loads, self.body.splitlines()[1:]):
            value = line["value"]
            if line["key"] == "deletedFile":
                del files[value["path"]]
            elif line["key"] == "lfsFile":
                files[value["path"]] = self.server.blobs[value["oid"]]
            else:
                files[value["path"]] = base64.b64decode(value["content"])
        commit = hashlib.sha1(parent.encode() + self.body).hexdigest()
        repo.commits[commit], repo.branches[branch] = files, commit
        return {"commitOid": commit, "commitUrl": f"{self.url(kind, name)}/commit/{commit}"}

    def tree(self, kind, name, revision, folder):
        repo, commit = self.find(kind, name, revision)
        return [
            {"type": "file", "path": path, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}
            for path, content in repo.commits[commit].items()
            if path.startswith(folder.lstrip("/"))
        ]

    def info(self, kind, name, revision):
        repo, commit = self.find(kind, name, revision.removeprefix("/revision/") or "main")
        return {"id": name, "sha": commit, "siblings": [{"rfilename": path} for path in repo.commits[commit]]}

    def resolve(self, kind, name, revision, path):
        repo, commit = self.find(kind, name, revision)
        if (content := repo.commits[commit].get(path)) is None:
            raise Refusal(404, "EntryNotFound")
        self.reply_headers["ETag"] = f'"{hashlib.sha1(content).hexdigest()}"'
        return content


ROUTES = {
    "/api/whoami-v2": Handler.whoami,
    "/api/repos/create": Handler.create,
    "/api/validate-yaml": Handler.validate,
    rf"/api/(\w+)/{REPO}/branch/(.+)": Handler.branch,
    rf"/api/(\w+)/{REPO}/preupload/(.+)": Handler.preupload,
    rf"/api/(\w+)/{REPO}/commit/(.+)": Handler.commit,
    rf"/api/(\w+)/{REPO}/tree/([^/]+)(.*)": Handler.tree,
    rf"/api/(\w+)/{REPO}(/revision/.+|)": Handler.info,
    r".*\.git/info/lfs/objects/batch": Handler.lfs_batch,
    "/lfs": Handler.lfs_put,
    rf"/(?:(spaces)/)?{REPO}/resolve/([^/]+)/(.+)": Handler.resolve,
}


@contextmanager
def local_hub(home):
    """Yield the server. The client talks to it alone, logged in as `USER`, with its cache in `home`."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.repos, server.blobs, server.url = {}, {}, f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def stay_local(request):
        assert str(request.url).startswith(f"{server.url}/"), request.url

    def client():
        session = default_client_factory()
        session.event_hooks["request"].append(stay_local)
        return session

    with pytest.MonkeyPatch.context() as patch, server:
        patch.setenv("HF_TOKEN", TOKEN)
        patch.setattr(constants, "ENDPOINT", server.url)
        patch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        patch.setattr(constants, "HF_HUB_CACHE", str(home / "hub"))
        patch.setattr(constants, "HF_TOKEN_PATH", str(home / "token"))
        patch.setattr(constants, "HF_HUB_OFFLINE", False)
        patch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", constants.DEFAULT_ETAG_TIMEOUT)
        patch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        patch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        patch.setattr(huggingface_hub.hf_api.api, "endpoint", server.url)
        patch.setattr(transformers.utils.hub.hf_api(), "endpoint", server.url)
        huggingface_hub.set_client_factory(client)
        try:
            yield server
        finally:
            huggingface_hub.set_client_factory(default_client_factory)
            server.shutdown()
