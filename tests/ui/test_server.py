import pytest
from bokeh.server.util import check_allowlist

from fairlab import InputError
from fairlab.ui.server import as_origin


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        ("teacher.example.org:5006", "teacher.example.org:5006"),
        ("teacher.example.org:443", "teacher.example.org"),
        ("Annas-MacBook.local:5006", "annas-macbook.local:5006"),
        ("https://teacher.example.org/fairlab/", "teacher.example.org"),
        ("schüler.example:5006", "xn--schler-5ya.example:5006"),
        ("*.example.org:*", "a.example.org:8080"),
        ("http://[::1]:5006", "[::1]:5006"),
        ("[::1]:80", "[::1]"),
    ],
)
def test_an_origin_is_taken_as_people_write_it(typed, sent):
    assert check_allowlist(sent, [as_origin(typed)])
    assert not check_allowlist("other.example", [as_origin(typed)])


@pytest.mark.parametrize("typed", ["", "https://", "host:port", "host:99999", "[::1"])
def test_what_is_no_address_is_refused(typed):
    with pytest.raises(InputError, match="is no address"):
        as_origin(typed)
