import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from crewboard import Mistake
from crewboard.library.tools._network import LARGEST_BODY
from crewboard.library.tools.weather import weather
from crewboard.library.tools.web import fetch_url, web_search, wikipedia


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        self.server.agent = self.headers["User-Agent"]
        self.server.queries.append(dict(parse_qsl(address.query)))
        status, headers, body = self.server.pages.get(address.path, (404, {}, b""))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    def serve(self, path, body=b"", kind="text/html", status=200, **headers):
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        self.pages[path] = status, {"Content-Type": kind, **headers}, body
        return f"http://127.0.0.1:{self.server_port}{path}"


@pytest.fixture
def site():
    with Site(("127.0.0.1", 0), Handler) as server:
        server.pages, server.queries = {}, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_page_comes_back_as_text_with_its_final_address(site):
    html = """<meta charset="gbk"><title>价格</title><script>track()</script><nav><a href="/">Home</a></nav>
        <h2>Plans</h2><p>Small &amp;
        <b>cheap</b>: <a href="more">details</a></p><ul><li>one<li>two</ul><pre>if x:\n    y</pre>"""
    url = site.serve("/docs/plans", html.encode("gbk"))
    text = fetch_url(site.serve("/old", status=301, Location="/docs/plans"), allow="127.0.0.1")
    link = url.replace("plans", "more")
    assert text == f"Source: {url}\n\n价格\n## Plans\nSmall & cheap: [details]({link})\n- one\n- two\nif x:\n    y"


def test_loopback_is_refused_unless_allowed(site):
    url = site.serve("/", b"hello", "text/plain; charset=nonsense")
    with pytest.raises(Mistake, match="private address"):
        fetch_url(url)
    assert site.queries == [] and fetch_url(url, allow_private=True).endswith("hello")


def test_a_download_is_bounded(site):
    text = fetch_url(site.serve("/", b"x" * (LARGEST_BODY + 10), "text/plain"), allow_private=True)
    assert text.count("x") == LARGEST_BODY and text.endswith("longer than can be fetched]")


@pytest.mark.parametrize(
    ("page", "error", "cause"),
    [
        ({"status": 404}, Mistake, "404 Not Found"),
        ({"status": 503}, ConnectionError, "503"),
        ({"status": 302, "Location": "/"}, Mistake, "redirects more than 5"),
        ({"body": b"\x89PNG\0", "kind": "image/png"}, Mistake, "image/png"),
        ({"body": b"not gzip", "Content-Encoding": "gzip"}, Mistake, "cannot fetch"),
    ],
)
def test_passing_faults_are_told_from_lasting_ones(site, page, error, cause):
    with pytest.raises(error, match=cause):
        fetch_url(site.serve("/", **page), allow_private=True)


@pytest.mark.parametrize("url", ["file:///notes.txt", "site.test/page", "", "http://[bad"])
def test_what_is_no_web_address_is_a_mistake(url):
    with pytest.raises(Mistake):
        fetch_url(url)


def test_search_asks_the_users_endpoint_and_keeps_its_parameters(site, monkeypatch):
    with pytest.raises(Mistake, match="no search endpoint"):
        web_search("tea")
    results = [{"title": f"T{n}", "url": f"https://site.test/{n}", "content": f"C{n}"} for n in range(9)]
    monkeypatch.setenv("CREW_SEARCH_URL", site.serve("/search", {"results": results}) + "?language=de")
    assert web_search("green tea", 2) == "T0\nhttps://site.test/0\nC0\n\nT1\nhttps://site.test/1\nC1"
    assert site.queries == [{"language": "de", "q": "green tea", "format": "json"}]
    with pytest.raises(Mistake, match="JSON"):
        web_search("tea", endpoint=site.serve("/html", b"<html>"))


def test_wikipedia_gives_introductions_in_the_order_of_the_search(site):
    pages = [{"title": name, "index": rank, "fullurl": "u", "extract": "e"} for name, rank in [("B", 2), ("A", 1)]]
    endpoint = site.serve("/zh/api.php", {"query": {"pages": pages}}).replace("/zh/", "/{language}/")
    assert wikipedia("茶", "zh", endpoint=endpoint) == "A\nu\ne\n\nB\nu\ne"
    assert site.queries[0]["gsrsearch"] == "茶"
    assert "No article" in wikipedia("zzz", endpoint=site.serve("/none", {"batchcomplete": True}))


def test_wikipedia_is_told_the_client_and_whom_to_write_to(site, monkeypatch):
    monkeypatch.setenv("CREW_CONTACT", "ann@example.org")
    wikipedia("tea", endpoint=site.serve("/api.php", {}))
    assert re.fullmatch(r"crewboard/\S+ \(ann@example.org\) httpx2/\S+", site.agent)


def test_weather_finds_the_town_in_the_region_named(site):
    towns = [
        {"name": "Paris", "country": "France", "latitude": 48.9, "longitude": 2.3},
        {"name": "Paris", "admin1": "Texas", "country": "United States", "latitude": 33.7, "longitude": -95.6},
    ]
    now = {"weather_code": 3, "temperature_2m": 18.5, "relative_humidity_2m": 40, "wind_speed_10m": 9}
    daily = {"time": ["2030-01-02"], "weather_code": [61], "precipitation_sum": [4.2]}
    daily |= {"temperature_2m_min": [7], "temperature_2m_max": [19]}
    endpoint = site.serve("/forecast", {"current": now, "daily": daily})
    assert weather("Paris, texas", 1, endpoint=endpoint, geocoding=site.serve("/towns", {"results": towns})) == (
        "Paris, Texas, United States (data: Open-Meteo)\n"
        "now: overcast, 18.5 °C, humidity 40%, wind 9 km/h\n"
        "2030-01-02: rain, 7 to 19 °C, precipitation 4.2 mm"
    )
    assert (site.queries[0]["name"], site.queries[1]["latitude"]) == ("Paris", "33.7")
    with pytest.raises(Mistake, match="no place called 'Atlantis'"):
        weather("Atlantis", endpoint=endpoint, geocoding=site.serve("/towns", {}))
