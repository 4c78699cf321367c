"""The hub's protocol, against a server on loopback that has two commits of one repository."""

import hashlib
import json
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote, urlsplit

import pandas as pd
import pytest

OLD, NEW = "a" * 40, "b" * 40
SPLITS = [{"split": split, "path": f"data/{split}.parquet"} for split in ("train", "test")]
CARD = f"---\n{json.dumps({'configs': [{'config_name': 'default', 'data_files': SPLITS}]})}\n---\n".encode()
FILES = {
    commit: {"README.md": CARD}
    | {entry["path"]: pd.DataFrame({"question": [age], "context": ["So."]}).to_parquet() for entry in SPLITS}
    for commit, age in [(OLD, "Old?"), (NEW, "New?")]
}
# The hub's libraries read their settings on import, so this runs in a process of its own.
PROGRAM = """
import sys, datasets, huggingface_hub
from sigmavortex.datasets.loading import load_dataset
from sigmavortex.datasets.spec import DatasetSpec
datasets.config.USE_PARQUET_EXPORT = False  # it would ask another host
for offline in (False, True):
    datasets.config.HF_HUB_OFFLINE = huggingface_hub.constants.HF_HUB_OFFLINE = offline
    for revision in (None, sys.argv[1]):
        dataset = load_dataset(DatasetSpec(name="d", hub="team/lakes", split="test", revision=revision))
        print(dataset.revision, dataset.questions[0].text)
"""


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        commit = OLD if OLD in path else NEW
        entries = [
            {"type": "file", "path": name, "size": len(data), "oid": name} for name, data in FILES[commit].items()
        ]
        if "/resolve/" in path:
            self.server.fetched.add(name := path.split("/", 6)[6])
            body = FILES[commit].get(name)
        elif "/tree/" in path or "/paths-info/" in path:
            root = [{"type": "directory", "path": "data", "oid": "data"}, entries[0]]
            body = json.dumps(entries[1:] if path.endswith("/data") else root).encode()
        else:
            body = json.dumps({"id": "team/lakes", "sha": commit}).encode()
        self.send_response(404 if body is None else 200)
        if body is None:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha1(body or b"").hexdigest())
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body or b"")

    do_HEAD = do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.fetched = set()
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_one_split_is_fetched_at_a_recorded_revision_and_can_be_read_again_offline(hub, tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HOME": str(tmp_path),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        "no_proxy": "127.0.0.1",
    }
    done = subprocess.run([sys.executable, "-c", PROGRAM, OLD], env=environment, capture_output=True, text=True)
    assert done.stdout.splitlines() == [f"{NEW} New?", f"{OLD} Old?"] * 2, done.stderr
    assert {name for name in hub.fetched if name.endswith(".parquet")} == {"data/test.parquet"}
