"""Starting a server on loopback, and visiting it without a browser, for the tests and the benchmarks."""

import base64
import gzip
import json
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import requests
import websocket


@dataclass
class Server:
    address: str
    pid: int


@contextmanager
def running(
    *arguments: str,
    cwd: Path | None = None,
    env: dict[str, str] | None = None,
    host: str = "127.0.0.1",
    log: IO[str] | None = None,
) -> Iterator[Server]:
    """Run `python -m ARGUMENTS --port N` on loopback, and yield once it listens."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", *arguments, "--port", str(port)]
    process = subprocess.Popen(command, cwd=cwd, env=os.environ | (env or {}), stdout=subprocess.DEVNULL, stderr=log)
    try:
        deadline = time.monotonic() + 120
        while True:
            with suppress(OSError), socket.create_connection((host, port)):
                break
            assert process.poll() is None, "the server stopped"
            assert time.monotonic() < deadline, "the server never listened"
            time.sleep(0.2)
        yield Server(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}", process.pid)
    finally:
        process.terminate()
        process.wait(30)


class Visitor:
    """Speaks Bokeh's protocol as the page would, at a fraction of a browser's cost. `heard` is all that it was sent."""

    def __init__(self, address: str, session: requests.Session | None = None, patience: float = 120) -> None:
        session = session or requests.Session()
        page = session.get(f"{address}/", timeout=patience).text
        self.token = re.findall(r'"token":"(.*?)"', page)[0]
        self._socket = websocket.create_connection(
            f"ws{address.removeprefix('http')}/ws",
            subprotocols=["bokeh", self.token],
            origin=address,
            cookie="; ".join(f"{name}={value}" for name, value in session.cookies.items()),
            sslopt={"ca_certs": session.verify} if isinstance(session.verify, str) else None,
            timeout=patience,
            skip_utf8_validation=True,
        )
        self.heard = ""
        self.wait_for("ACK")
        self._send("PULL-DOC-REQ", {})
        self.wait_for('"roots"')
        self._dropper = self._first("panel.models.file_dropper.FileDropper")
        self._tabs = self._first("panel.models.tabs.Tabs")
        self._event("document_ready")

    def wait_for(self, pattern: str, since: int = 0) -> int:
        """Listen until something that was sent, from that place in `heard` on, matches. Gives where that began."""
        frame = self.heard[since:]
        while not re.search(pattern, frame):
            received = self._socket.recv()
            assert self._socket.connected, "the server closed the connection"
            frame = received if isinstance(received, str) else received.decode("latin-1")
            self.heard += frame
        return len(self.heard) - len(frame)

    def upload(self, name: str, content: bytes) -> None:
        data = {"type": "bytes", "data": base64.b64encode(gzip.compress(content)).decode()}
        chunk = _map(chunk=1, total_chunks=1, name=name, type="text/csv", data=data)
        self._event("upload_event", model=self._dropper, data=chunk)

    def open_screen(self, place: int, result: str) -> None:
        """Open the screen in that place among the tabs, and listen until it has sent what matches `result`."""
        change = {"kind": "ModelChanged", "model": self._tabs, "attr": "active", "new": place}
        self._send("PATCH-DOC", {"events": [change]})
        self.wait_for(result, self.wait_for(r'"attr":\s*"tabs"', len(self.heard)))

    def leave(self) -> None:
        self._socket.close()
        self._socket.shutdown()

    def _first(self, model: str) -> dict[str, str]:
        return {"id": re.findall(rf'"name":\s*"{model}",\s*"id":\s*"(.*?)"', self.heard)[0]}

    def _event(self, event: str, **values: Any) -> None:
        data = {"type": "event", "name": event, "values": _map(**values)}
        self._send("PATCH-DOC", {"events": [{"kind": "MessageSent", "msg_type": "bokeh_event", "msg_data": data}]})

    def _send(self, kind: str, content: dict[str, Any]) -> None:
        for part in ({"msgid": str(time.time_ns()), "msgtype": kind}, {}, content):
            self._socket.send(json.dumps(part))


def _map(**entries: Any) -> dict[str, Any]:
    return {"type": "map", "entries": list(entries.items())}
