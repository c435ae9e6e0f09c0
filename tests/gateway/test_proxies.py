"""The proxy variables. Every request here ends at a proxy on loopback, which passes nothing on."""

import os
import socket
import socketserver
import threading

import pytest

from crewboard.errors import UsageError

pytestmark = pytest.mark.anyio
FAR = "http://models.invalid/v1"


@pytest.fixture
def socks(monkeypatch, rig):
    """A SOCKS5 proxy that leads every connection to one scripted endpoint, and notes the hosts that were asked for."""
    port, hosts = int(rig.serve(["ok"]).url.split(":")[2].removesuffix("/v1")), []

    def carry(source, target):
        while piece := source.recv(65536):
            target.sendall(piece)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(16)
            self.request.sendall(b"\5\0")
            hosts.append(self.request.recv(300)[5:-2].decode())
            self.request.sendall(b"\5\0\0\1" + bytes(6))
            with socket.create_connection(("127.0.0.1", port)) as endpoint:
                threading.Thread(target=carry, args=(endpoint, self.request), daemon=True).start()
                carry(self.request, endpoint)

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("ALL_PROXY", f"socks5h://127.0.0.1:{server.server_address[1]}")
        yield hosts
        server.shutdown()


@pytest.mark.parametrize("exceptions", ["", "localhost,[::1]", "fd00::/8"])
async def test_a_socks_proxy_carries_the_calls_whatever_no_proxy_holds(rig, socks, monkeypatch, exceptions):
    monkeypatch.setenv("NO_PROXY", exceptions)
    gateway, _ = await rig.open(model="scripted", base_url=FAR)
    assert (await gateway.complete(rig.call())).text == "ok"
    assert set(socks) == {"models.invalid"}


async def test_a_proxy_of_an_unknown_kind_is_named_in_one_line_without_its_password(rig, monkeypatch):
    monkeypatch.setenv("all_proxy", "socks4://ann:hunter2@127.0.0.1:1")
    with pytest.raises(UsageError, match=r"ALL_PROXY.* cannot be used: Unknown scheme") as raised:
        await rig.open(model="scripted", base_url=FAR)
    assert "hunter2" not in raised.value.message
