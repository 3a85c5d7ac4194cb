import errno
import hashlib
import http.server
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from continual_re.task_nets import EncoderError
from continual_re.task_nets.encoders.loading.hub import fetched

COMMIT = "a" * 40
FAULTS = {
    "cut": "the download broke off",
    "busy": "the hub answered with status 503",
    "garbled": "the download failed (Error -3 while decompressing",
}
# The hub's address is read on import, so the client is a process of its own.
CLIENT = """
import sys, threading, time
from continual_re.task_nets import EncoderError, load_encoder
time.sleep = lambda seconds: None
for name in sys.stdin:
    try:
        encoder = load_encoder(name.strip())
        for thread in threading.enumerate():
            if "conversion" in thread.name:
                thread.join()
        print(encoder.revision, encoder.digest, flush=True)
    except EncoderError as error:
        print(error, flush=True)
"""


class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        path = Path(self.server.folder, self.path.rpartition("/")[2])
        body = path.read_bytes() if "/resolve/" in self.path and path.is_file() else b""
        status, code = (200, "") if body else (404, "EntryNotFound")
        status, code = (401, "GatedRepo") if "/gated/" in self.path else (status, code)
        fault = self.server.faults.get(path.name) if self.command == "GET" else None
        status, body = (503, b"") if fault == "busy" else (status, body)
        self.send_response(status)
        if fault == "garbled":
            self.send_header("Content-Encoding", "gzip")
        self.send_header("X-Error-Code", code)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return b"" if fault == "cut" else body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tiny):
    """A loopback server that stands in for the hub."""
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.faults, server.requests = tiny, {}, []
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def test_the_hub_is_asked_only_for_what_is_missing_and_its_faults_are_named(
    hub, encoder, copied, tmp_path
):
    def load(name):
        print(name, file=client.stdin, flush=True)
        return client.stdout.readline().strip()

    own = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    own |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path)}
    own |= {"HF_HUB_DISABLE_TELEMETRY": "1", "no_proxy": "127.0.0.1"}
    own.pop("DISABLE_SAFETENSORS_CONVERSION", None)
    own["CONTINUAL_RE_CACHE"] = str(tmp_path / "cache")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CLIENT], env=own, **pipes) as client:
        for file in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"):
            name = f"tiny/{file}"
            for fault, message in FAULTS.items():
                hub.faults = {file: fault}
                assert message in load(name)
            hub.faults = {}
            assert load(name) == f"{COMMIT} {encoder.digest}"
        torch.save(load_file(copied / "model.safetensors"), copied / "pytorch_model.bin")
        (copied / "model.safetensors").unlink()
        hub.folder = copied
        assert load("tiny/pickled") == f"{COMMIT} {encoder.digest}"
        assert not any("discussions" in path or "commits" in path for path in hub.requests)
        hub.requests.clear()
        for each in (name, "tiny/pickled") * 2:
            assert load(each) == f"{COMMIT} {encoder.digest}"
            shutil.rmtree(tmp_path / "cache", ignore_errors=True)  # so that transformers is asked
        assert hub.requests == []
        assert "it is gated. Ask for access" in load("tiny/gated")
        hub.shutdown()
        hub.server_close()
        assert "no network connection" in load("tiny/other")


def test_a_full_disk_is_named_whatever_wraps_it():
    def load(local_files_only):
        raise OSError("Can't load the model.") from OSError(errno.ENOSPC, "No space left")

    with pytest.raises(EncoderError, match="the disk is full"):
        fetched("tiny", load)
