import errno
import hashlib
import http.server
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from continual_re.task_nets import EncoderError
from continual_re.task_nets.encoders.loading.hub import fetched

COMMIT = "a" * 40
# The hub's address is read on import, so the client is a process of its own.
CLIENT = """
import sys, time
from continual_re.task_nets import EncoderError, load_encoder
time.sleep = lambda seconds: None
for name in sys.stdin:
    try:
        encoder = load_encoder(name.strip())
        print(encoder.revision, encoder.digest, flush=True)
    except EncoderError as error:
        print(error, flush=True)
"""


class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests += 1
        path = Path(self.server.folder, self.path.rpartition("/")[2])
        body = path.read_bytes() if "/resolve/" in self.path and path.is_file() else b""
        self.send_response(200 if body else 404)
        self.send_header("X-Error-Code", "" if body else "EntryNotFound")
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return b"" if path.name == self.server.cut else body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tiny):
    """A loopback server that stands in for the hub."""
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.cut, server.requests = tiny, None, 0
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def test_a_failed_download_names_its_cause_and_the_next_one_succeeds(hub, encoder, tmp_path):
    def load(name):
        print(name, file=client.stdin, flush=True)
        return client.stdout.readline().strip()

    own = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    own |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path)}
    own |= {"HF_HUB_DISABLE_TELEMETRY": "1", "no_proxy": "127.0.0.1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CLIENT], env=own, **pipes) as client:
        for file in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"):
            name, hub.cut = f"tiny/{file}", file
            assert "the download broke off" in load(name)
            hub.cut = None
            assert load(name) == f"{COMMIT} {encoder.digest}"
        requests = hub.requests
        assert load(name) == f"{COMMIT} {encoder.digest}"
        assert hub.requests == requests
        hub.shutdown()
        hub.server_close()
        assert "no network connection" in load("tiny/other")


def test_a_full_disk_is_named_whatever_wraps_it():
    def load(local_files_only):
        raise OSError("Can't load the model.") from OSError(errno.ENOSPC, "No space left")

    with pytest.raises(EncoderError, match="the disk is full"):
        fetched("tiny", load)
