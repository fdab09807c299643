"""On a real S3 server, behind a proxy that sees each request."""

import re
import select
import socket
import socketserver
import threading

import pytest

from absa_ray.io.storage import open_folder


@pytest.fixture
def proxied(bucket):
    """Make a folder whose requests are each passed to `before`, and then to the server."""
    [port], hooks, one_at_a_time = re.findall(r"127\.0\.0\.1:(\d+)", bucket("folder")), [], threading.Lock()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", int(port))) as server:
                peers = {server: self.request, self.request: server}
                while data := (source := select.select(peers, [], [])[0][0]).recv(2**16):
                    if source is self.request:
                        with one_at_a_time:
                            hooks[0](data)
                    peers[source].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:

        def folder(before):
            hooks.append(before)
            return open_folder(bucket("folder").replace(f":{port}", f":{proxy.server_address[1]}"))

        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield folder
        proxy.shutdown()


@pytest.mark.parametrize("new", [b"a longer version", b"short", b"same length", b""])
def test_a_file_replaced_between_its_length_and_its_bytes_is_read_whole(bucket, proxied, new):
    direct, versions = open_folder(bucket("folder")), [new]
    direct.write("file", b"old version")

    def replace_once(request):
        if request.startswith(b"GET ") and versions:
            direct.write("file", versions.pop())

    assert proxied(replace_once).read("file") == new and not versions


def test_a_write_makes_no_copy_which_s3_would_refuse_past_5_gib(proxied):
    sent = bytearray()
    folder = proxied(sent.extend)
    folder.write("checkpoint.pt", b"weights")
    assert folder.read("checkpoint.pt") == b"weights" and b"PUT " in sent and b"x-amz-copy-source" not in sent.lower()
