from types import SimpleNamespace

import pytest

from fairlab import InputError
from fairlab.ui.upload import drop_zone


def send(zone, name, chunk, of, data):
    data = {"name": name, "chunk": chunk, "total_chunks": of, "type": "text/csv", "data": data}
    zone._process_event(SimpleNamespace(event_name="upload_event", data=data))


def test_an_upload_is_refused_as_its_chunks_arrive_and_one_file_is_held_at_a_time(monkeypatch):
    monkeypatch.setenv("FAIRLAB_MAX_UPLOAD_MB", "1")
    received = {}
    zone = drop_zone(received.__setitem__, lambda action: action)
    send(zone, "large.csv", 1, 3, bytes(600_000))
    for chunk in (2, 3):
        with pytest.raises(InputError, match="FAIRLAB_MAX_UPLOAD_MB"):
            send(zone, "large.csv", chunk, 3, bytes(600_000))
        assert zone._file_buffer == {}
    for name, chunk, data in [("a.csv", 1, b"a"), ("b.csv", 1, b"\xff"), ("a.csv", 2, b"a"), ("b.csv", 2, b"b")]:
        send(zone, name, chunk, 2, data)
    assert received == {"b.csv": b"\xffb"}
