"""On a real S3 server, behind a proxy that sees each request."""

import http.client
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from absa_ray.storage import open_folder


@pytest.fixture
def proxied(bucket):
    """Gives a folder, having called `before` with each request that is made through it."""
    [address], hooks = re.findall(r"127\.0\.0\.1:\d+", bucket("folder")), []

    class Proxy(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def forward(self):
            hooks[0](self)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server = http.client.HTTPConnection(address)
            server.request(self.command, self.path, body, dict(self.headers))
            answer = server.getresponse()
            self.send_response_only(answer.status)
            for name, value in answer.getheaders():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.read())

        do_HEAD = do_GET = do_PUT = do_POST = do_DELETE = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:

        def folder(before):
            hooks.append(before)
            return open_folder(bucket("folder").replace(address, f"127.0.0.1:{proxy.server_port}"))

        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield folder
        proxy.shutdown()


@pytest.mark.parametrize("new", [b"a longer version", b"short", b"same length", b""])
def test_a_file_replaced_between_its_length_and_its_bytes_is_read_whole(bucket, proxied, new):
    direct, versions = open_folder(bucket("folder")), [new]
    direct.write("file", b"old version")

    def replace_once(request):
        if request.command == "GET" and versions:
            direct.write("file", versions.pop())

    assert proxied(replace_once).read("file") == new and not versions


def test_a_write_makes_no_copy_which_s3_would_refuse_past_5_gib(proxied):
    copies = []
    folder = proxied(lambda request: copies.append(request.headers.get("x-amz-copy-source")))
    folder.write("checkpoint.pt", b"weights")
    assert folder.read("checkpoint.pt") == b"weights" and set(copies) == {None}
