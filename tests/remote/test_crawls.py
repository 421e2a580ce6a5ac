"""Lists of web pictures, with dead links, escapes, signatures and proxies."""

import random
import traceback

import pytest
from archive_support import zip_of
from pictures import jpeg
from scale_support import tree
from web_support import closed_port, in_turn

import fasttfr

pytestmark = pytest.mark.filterwarnings("ignore:skipped")

PICTURES = {f"{n}.jpg": jpeg(n) for n in range(20)}


def names_in(out):
    return sorted(row["image/filename"][0].decode() for row in fasttfr.Reader(out))


@pytest.mark.parametrize("status", [400, 401, 403, 404, 410, 429, 451, 500, 503])
def test_a_dead_link_is_a_skip_until_it_works(site, tmp_path, status):
    server = site(PICTURES | {"7.jpg": status})
    [skipped] = fasttfr.write_images(server.urls, tmp_path).skipped
    assert skipped.path == f"{server.url}/7.jpg"
    assert ("missing" if status in (404, 410) else f"status {status}") in skipped.reason
    again = fasttfr.write_images(server.urls, tmp_path)
    assert (again.resumed, again.skipped) == (1, [skipped])
    server.files = PICTURES
    assert not fasttfr.write_images(server.urls, tmp_path).skipped
    assert names_in(tmp_path) == sorted(PICTURES)


def test_other_ways_for_a_link_to_be_dead(site, tmp_path):
    server = site(PICTURES)
    tricks = {
        "/1.jpg": "hang up",
        "/2.jpg": "cut",
        "/3.jpg": (302, {"Location": "/3.jpg?k=s3cr3t"}),
    }
    server.trick = lambda request: tricks.get(request.path.partition("?")[0])
    urls = [*server.urls, f"{closed_port()}/a.jpg?k=s3cr3t", "http://127.0.0.1:x/a.jpg?k=s3cr3t"]
    report = fasttfr.write_images(urls, tmp_path, labels=None)
    assert (report.records, len(report.skipped)) == (17, 5)
    assert "s3cr3t" not in f"{report.skipped} {tree(tmp_path)}"


def test_a_link_that_hangs_is_a_skip(site, tmp_path, monkeypatch):
    monkeypatch.setattr("fasttfr._storage.web._STALLED_SECONDS", 0.5)
    monkeypatch.setattr("fasttfr._storage.ranges._PATIENCE", 0.4)
    server = site(PICTURES)
    server.trick = lambda request: (request.path == "/7.jpg" and "hang") or None
    assert fasttfr.write_images(server.urls, tmp_path, shards=1).records == 19


def test_dead_links_count_towards_the_limit(site, tmp_path):
    server = site(PICTURES | {"1.jpg": 403, "2.jpg": 500})
    with pytest.raises(fasttfr.ImageError, match=r"(?s)status 403.*max_skipped"):
        fasttfr.write_images(server.urls, tmp_path, max_skipped=1)
    assert fasttfr.write_images(server.urls, tmp_path, max_skipped=2).records == 18


def test_a_picture_costs_one_request_and_a_mishap_one_more(site, tmp_path):
    server = site(PICTURES)
    server.trick = in_turn(503, "cut", "throttle")
    assert fasttfr.write_images(server.urls, tmp_path, shards=2).records == 20
    assert len(server.requests) == 23


def test_a_file_past_the_limit_is_a_skip(site, tmp_path):
    for sizes in (True, False):
        server = site(PICTURES | {"7.jpg": jpeg() + bytes(99_000)}, sizes=sizes)
        report = fasttfr.write_images(server.urls, tmp_path / str(sizes), max_file_size="50KB")
        assert ["past the limit" in each.reason for each in report.skipped] == [True]


def test_names_are_decoded(site, tmp_path):
    names = ["golden%20retriever/a%2Bb.jpg", "caf%C3%A9/100%25.jpg", "AC%2FDC/0.jpg", "é x/%.jpg"]
    server = site({}, absent=jpeg())
    report = fasttfr.write_images([f"{server.url}/{name}#top" for name in names], tmp_path)
    assert report.classes == ["AC%2FDC", "café", "golden retriever", "é x"]
    expected = ["AC%2FDC/0.jpg", "café/100%.jpg", "golden retriever/a+b.jpg", "é x/%.jpg"]
    assert names_in(tmp_path) == expected


def test_escapes_in_a_path_through_an_archive(site, tmp_path):
    server = site({"my set.zip": zip_of({"a b/1.jpg": jpeg(), "a b/2 é.jpg": jpeg(1)})})
    folder = f"{server.url}/my%20set.zip/a%20b"
    sources = [f"{folder}/*.jpg", [f"{folder}/1.jpg", f"{folder}/2%20%C3%A9.jpg"]]
    for number, source in enumerate(sources):
        fasttfr.write_images(source, tmp_path / str(number), labels=None)
        assert names_in(tmp_path / str(number)) == ["1.jpg", "2 é.jpg"]


@pytest.mark.parametrize("redirected", [False, True])
def test_a_signed_url_is_sent_byte_for_byte(site, tmp_path, redirected):
    target = "/a%2Cb%28%7E.jpg?name=x%2A%3D%27%2F&sig=a+b"
    server = site({}, absent=jpeg())
    tricks = {target: None, "/old.jpg": (302, {"Location": server.url + target})}
    server.trick = lambda request: (
        403 if request.command == "HEAD" else tricks.get(request.path, 403)
    )
    urls = [server.url + ("/old.jpg" if redirected else target)]
    assert fasttfr.write_images(urls, tmp_path).records == 1
    assert fasttfr.write_images(urls, tmp_path).resumed == 1


def test_a_login_and_headers_reach_the_server(site, tmp_path):
    server, seen = site({"a.jpg": jpeg()}), set()
    server.trick = lambda request: seen.add(
        (request.headers["Authorization"], request.headers["X"])
    )
    url = server.urls[0].replace("//", "//me:a%2Fb@")
    fasttfr.write_images([url], tmp_path, storage_options={"headers": {"X": "y"}})
    assert seen == {("Basic bWU6YS9i", "y")}


def test_a_proxy_is_used_and_its_failure_is_no_dead_link(site, tmp_path, monkeypatch):
    proxy, url = site({}, absent=jpeg()), f"{closed_port()}/a.jpg"
    monkeypatch.setenv("http_proxy", proxy.url)
    assert fasttfr.write_images([url], tmp_path / "a").records == 1
    assert {path for _, path in proxy.requests} == {url}
    monkeypatch.setenv("http_proxy", closed_port().replace("//", "//me:s3cr3t@"))
    with pytest.raises(OSError, match="check the connection") as caught:
        fasttfr.write_images([url], tmp_path / "b")
    assert "s3cr3t" not in "".join(traceback.format_exception(caught.value))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert fasttfr.write_images([f"{proxy.url}/a.jpg"], tmp_path / "c").records == 1


def test_a_cut_downloads_only_copies_twice(site, tmp_path):
    pictures = {f"{n}.jpg": jpeg() + random.Random(n).randbytes(9000) for n in range(60)}
    server = site(pictures | {f"copy-{n}.jpg": pictures[f"{n}.jpg"] for n in range(2)})
    report = fasttfr.write_images(server.urls, tmp_path, split={"train": 0.5, "val": 0.5})
    assert (report.records, report.copies, report.leaks) == (62, 2, 0)
    assert server.sent <= 1.1 * sum(map(len, server.files.values()))


def test_a_dead_link_has_a_code_of_its_own(site, tmp_path):
    fasttfr.write_images(site(PICTURES | {"7.jpg": 403}).urls, tmp_path)
    assert any(b'"dead_link"' in data for data in tree(tmp_path).values())


def test_a_list_of_many_hosts_leaves_few_connections_open(site, tmp_path, monkeypatch):
    for module in ("web", "back_end"):
        monkeypatch.setattr(f"fasttfr._storage.{module}.CONNECTIONS", 2)
    servers, connections = [site({name: data}) for name, data in PICTURES.items()], []
    for server in servers:
        server.trick = lambda request: connections.append(request.connection)
    options = {"storage_options": {"headers": {"X": str(tmp_path)}}, "shards": 1}  # a new session
    urls = [server.urls[0] for server in servers]
    report = fasttfr.write_images(urls, tmp_path, labels=None, **options)
    assert report.records == 20
    assert 1 <= sum(each.fileno() >= 0 for each in connections) <= 10


def test_the_wait_for_a_connection_costs_no_retry(site, tmp_path, monkeypatch):
    for module in ("web", "back_end"):
        monkeypatch.setattr(f"fasttfr._storage.{module}.CONNECTIONS", 1)
    monkeypatch.setattr("fasttfr._storage.ranges._PATIENCE", 0.3)
    server = site(PICTURES)
    server.trick = in_turn(*["delay"] * 19, 503)
    options = {"storage_options": {"headers": {"X": str(tmp_path)}}, "shards": 1}
    assert fasttfr.write_images(server.urls, tmp_path, **options).records == 20


def test_the_lines_of_a_file_of_links(site, tmp_path):
    first, *others = site(PICTURES).urls
    fasttfr.write_images([f"\ufeff{first}\r\n", *(f" {url}\n" for url in others)], tmp_path)
    assert names_in(tmp_path) == sorted(PICTURES)
