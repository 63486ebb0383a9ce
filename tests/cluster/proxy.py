"""A proxy in front of the S3 server, which can spoil any request."""

import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.cluster.s3 import reaching

CUT = "cut"


@contextmanager
def spoiling(server, fault):
    """`fault(method)` gives None, CUT for half of the answer, or a status and a code to refuse with."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if (harm := fault(self.command)) not in (None, CUT):
                status, content = (
                    harm[0],
                    f"<Error><Code>{harm[1]}</Code><Message>No.</Message></Error>".encode(),
                )
                headers = {"Content-Length": len(content)}
            else:
                with closing(HTTPConnection(server.address, 8333)) as upstream:
                    upstream.request(self.command, self.path, body, dict(self.headers))
                    answer = upstream.getresponse()
                    status, headers, content = answer.status, dict(answer.headers), answer.read()
            self.send_response_only(status)
            for name, value in (headers | {"Connection": "close"}).items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(content[: len(content) // 2] if harm == CUT else content)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.05,)).start()
        try:
            with reaching(f"http://127.0.0.1:{proxy.server_port}", "admin"):
                yield
        finally:
            proxy.shutdown()
