"""What may be shown of a URL."""

import base64
import traceback

import pytest
from pictures import jpeg
from scale_support import tree
from web_support import closed_port

import fasttfr
from fasttfr._url import Url


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://me:p@ss@host/men's a.jpg?k=a b'c\"#x", "https://host/men's a.jpg"),
        ("HTTPS://token@host:8/a.jpg#k=1", "https://host:8/a.jpg"),
        ("http://[::1]:8/a@2x.png?mail=a@b", "http://[::1]:8/a@2x.png"),
        ("sftp://me:word@host:22/a?b", "sftp://me@host:22/a?b"),
        ("abfs://box@account/a", "abfs://box@account/a"),
        ("s3://bucket/a::b/c@d?e", "s3://bucket/a::b/c@d?e"),
        (
            "zip://a::simplecache::https://me:x@host/b.zip?k",
            "zip://a::simplecache::https://host/b.zip",
        ),
    ],
)
def test_the_parts_of_a_url(text, shown):
    assert Url.of(text).shown == shown
    assert str(Url.of(text)).lower() == text.lower()


@pytest.mark.parametrize("password", ["s3cr3t/x", "x/s3cr3t", "s3cr3t?x", "x#s3cr3t", "/s3cr3t"])
@pytest.mark.parametrize("start", ["http://", "sftp://", "zip://a.jpg::http://"])
def test_a_password_whose_end_is_unclear_is_refused_unseen(tmp_path, start, password):
    # The user is named like this machine, so that either reading of the URL stays on it.
    url = f"{start}127.0.0.1:{password}@{closed_port().removeprefix('http://')}/a.jpg"
    for call in (lambda: fasttfr.count(url), lambda: fasttfr.write_images([url], tmp_path)):
        with pytest.raises(ValueError, match="%2F") as caught:
            call()
        assert "s3cr3t" not in "".join(traceback.format_exception(caught.value))


def test_a_url_in_a_path_object_is_refused_without_its_secrets(tmp_path):
    with pytest.raises(ValueError, match="lost a slash") as caught:
        fasttfr.count(tmp_path / "https://me:s3cr3t@host/a?k=s3cr3t")
    assert "s3cr3t" not in str(caught.value)


def test_the_path_of_a_row_is_stored_without_its_secrets(tmp_path):
    paths = ["https://host/men's/1.jpg?k=s3cr3t", "https://me:s3cr3t/x@host/2.jpg"]
    rows = [{"image": {"bytes": jpeg(), "path": path}} for path in paths]
    fasttfr.write_images(rows, tmp_path, labels=None, shuffle=False)
    names = [row["image/filename"][0] for row in fasttfr.Reader(tmp_path)]
    assert names[0].endswith(b"men's/1.jpg") and b"s3cr3t" not in b"".join(names)


@pytest.mark.filterwarnings("ignore:skipped")
@pytest.mark.parametrize("chain", ["", "simplecache::"])
@pytest.mark.parametrize("login", ["me:s3cr3t\u2100@", "me:s3cr3t\u20ac@", "me:s3cr3t@\u2100"])
def test_a_url_that_the_client_refuses_is_not_quoted(site, tmp_path, login, chain):
    urls = site({f"{n}.jpg": jpeg(n) for n in range(20)}).urls
    refused = urls.pop().replace("//", f"//{login}")
    report = fasttfr.write_images([*urls, refused], tmp_path, labels=None)
    with pytest.raises(OSError) as caught:
        fasttfr.count(chain + refused)
    said = f"{report.skipped} {tree(tmp_path)} {traceback.format_exception(caught.value)}"
    assert len(report.skipped) == 1
    assert "s3cr3t" not in said and "u20ac" not in said


def test_a_password_may_hold_brackets(site, tmp_path):
    server, seen = site({"a.jpg": jpeg()}), set()
    server.trick = lambda request: seen.add(request.headers["Authorization"])
    fasttfr.write_images([server.urls[0].replace("//", "//me:[a\\@b@")], tmp_path)
    assert seen == {"Basic " + base64.b64encode(b"me:[a\\@b").decode()}
