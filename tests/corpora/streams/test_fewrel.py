import errno
import hashlib
import http.server
import json
import random
import threading

import pooch
import pytest

from continual_re.corpora import DataError, fewrel_relations, load_fewrel
from continual_re.corpora.streams import fewrel

ROW = {"tokens": ["a", "b"], "h": ["a", "", [[0]]], "t": ["b", "", [[1]]]}
FILES = {
    "train_wiki.json": json.dumps({"P9": [ROW], "P1": [ROW]}).encode(),
    "val_wiki.json": json.dumps({"P5": [ROW]}).encode(),
}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = FILES[self.path[1:]]
        fault = self.server.fault
        self.send_response(404 if fault == "missing" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write({"cut": body[:10], "altered": body.upper()}.get(fault, body))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback server that stands in for FewRel's home, and an empty cache."""
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.fault = None
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        sums = {name: hashlib.sha256(body).hexdigest() for name, body in FILES.items()}
        monkeypatch.setattr(fewrel, "URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(fewrel, "CHECKSUMS", sums)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("CONTINUAL_RE_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv("CONTINUAL_RE_DATA", raising=False)
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture(scope="module")
def real_relations(real_data):
    real_data("fewrel")
    return fewrel_relations()


@pytest.fixture
def read_once(real_relations, monkeypatch):
    monkeypatch.setattr(fewrel, "fewrel_relations", lambda: real_relations)


def test_the_five_published_task_orders_are_reproduced(real_data, read_once):
    orders = json.loads(real_data("protocols/fewrel_task_orders.json").read_text())
    assert [[list(t.relations) for t in load_fewrel(run).tasks] for run in range(5)] == orders


@pytest.mark.parametrize("run", [0, 7])
def test_every_run_cuts_a_relation_from_the_same_shuffle(real_relations, read_once, run):
    [task] = [task for task in load_fewrel(run, split=2).tasks if "P26" in task.relations]
    rows = list(real_relations["P26"])
    random.Random("2/P26").shuffle(rows)
    assert [
        [row for row in part if row.relation == "P26"]
        for part in (task.train, task.validation, task.test)
    ] == [rows[:420], rows[420:560], rows[560:]]


def test_the_download_is_kept_for_later(server):
    assert list(fewrel_relations()) == ["P9", "P1", "P5"]
    server.fault = "missing"
    assert list(fewrel_relations()) == ["P9", "P1", "P5"]


def test_a_damaged_copy_is_downloaded_again(server, tmp_path):
    relations = fewrel_relations()
    (tmp_path / "cache/fewrel/val_wiki.json").write_text("{")
    assert fewrel_relations() == relations


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("missing", "answered 404"), ("cut", "broke off"), ("altered", "wrong checksum")],
)
def test_a_failed_download_names_its_cause_and_leaves_nothing(server, tmp_path, fault, cause):
    server.fault = fault
    with pytest.raises(DataError, match=cause):
        fewrel_relations()
    assert not list((tmp_path / "cache/fewrel").iterdir())


def test_offline_the_error_says_which_files_to_put_where(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(DataError, match=r"no network.*train_wiki.json and val_wiki.json") as error:
        fewrel_relations()
    folder = tmp_path / "cache/fewrel"
    assert str(error.value).endswith(str(folder))
    for name, body in FILES.items():
        (folder / name).write_bytes(body)
    assert len(fewrel_relations()) == 3


def test_a_full_disk_is_named(server, monkeypatch):
    def fail(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(pooch.HTTPDownloader, "__call__", fail)
    with pytest.raises(DataError, match="the disk is full"):
        fewrel_relations()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (FILES["val_wiki.json"], "FewRel has 80 relations of 700 rows"),
        (FILES["val_wiki.json"][:30], "val_wiki.json is damaged"),
        ({"P5": [ROW, {**ROW, "h": 3}]}, "val_wiki.json, row 2: 'h' must be"),
    ],
)
def test_the_users_own_files_are_checked(server, write, tmp_path, monkeypatch, content, cause):
    monkeypatch.setenv("CONTINUAL_RE_DATA", str(tmp_path))
    write(FILES["train_wiki.json"], "fewrel/train_wiki.json")
    write(content, "fewrel/val_wiki.json")
    with pytest.raises(DataError, match=cause):
        load_fewrel()
