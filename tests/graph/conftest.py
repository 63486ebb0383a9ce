import gzip
import io
import threading
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from csa_dist.graph import synthetic_graph

OGB_FILES = {
    "raw/edge": "0,1\n1,2\n2,2\n4,0\n",
    "raw/node-feat": "0.5,1\n1.5,2\n2.5,3\n3.5,4\n4.5,5\n",
    "raw/node-label": "0\n1\n2\n0\n1\n",
    "raw/num-node-list": "5\n",
    "raw/num-edge-list": "4\n",
    "split/time/train": "0\n1\n",
    "split/time/valid": "2\n",
    "split/time/test": "3\n4\n",
}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CSA_DIST_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def small_graph():
    return synthetic_graph(200, features=4, classes=3)


@pytest.fixture
def write_ogb(tmp_path):
    """Write five nodes in OGB's layout, with some files replaced, or left out if None."""

    def write(changes=None, name="arxiv"):
        for stem, text in (OGB_FILES | (changes or {})).items():
            path = tmp_path / name / f"{stem}.csv.gz"
            path.parent.mkdir(parents=True, exist_ok=True)
            if text is not None:
                path.write_bytes(gzip.compress(text.encode()))
        return tmp_path / name

    return write


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.server.statuses:
            return self.send_error(self.server.statuses.pop())
        if not (self.server.ranges and (wanted := self.headers["Range"])):
            return super().do_GET()
        content = (self.server.folder / self.path[1:]).read_bytes()
        start = int(wanted.removeprefix("bytes=").partition("-")[0])
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        self.server.resumed_at.append(start)
        self.copyfile(io.BytesIO(content[start:]), self.wfile)

    def copyfile(self, source, destination):
        self.server.served.append(self.path)
        content = source.read()
        with suppress(ConnectionError):
            destination.write(content[: len(content) // 2] if self.server.cuts else content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves `server.folder` on loopback. With `server.cuts`, it hangs up halfway through each file.

    With `server.ranges` it can resume, and it first answers with the errors in `server.statuses`.
    """
    monkeypatch.setattr("csa_dist.graph.datasets.download.FIRST_PAUSE_SECONDS", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = tmp_path / "served"
    folder.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as http:
        http.folder, http.url, http.served = folder, f"http://127.0.0.1:{http.server_port}", []
        http.cuts, http.ranges, http.resumed_at, http.statuses = False, False, [], []
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        yield http
        http.shutdown()
