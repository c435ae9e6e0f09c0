"""The address guard. The resolver and the transport are both stand-ins: nothing is looked up or connected to."""

from ipaddress import ip_address

import httpx2
import pytest

from crewboard import Mistake
from crewboard.library.tools._network import Guard, download, is_public

PUBLIC, PRIVATE = "93.184.215.14", "10.1.2.3"
NOT_PUBLIC = [
    "127.0.0.1",
    "0.0.0.0",
    "10.1.2.3",
    "172.16.0.1",
    "192.168.1.1",
    "169.254.7.7",
    "100.64.0.1",
    "224.0.0.1",
    "255.255.255.255",
    "::",
    "::1",
    "fe80::1",
    "fc00::1",
    "fec0::1",
    "ff02::1",
    "::ffff:10.1.2.3",
    "::10.1.2.3",
    "64:ff9b::10.1.2.3",
    "2002:a01:203::1",
]


def fetch(url, answers, allow=(), redirect=None):
    """The page or the mistake, and the requests that got past the guard."""
    sent = []

    def respond(request):
        sent.append(request)
        moved = redirect and len(sent) == 1
        return httpx2.Response(302, headers={"location": redirect}) if moved else httpx2.Response(200, text="hello")

    try:
        return download(url, transport=Guard(allow, httpx2.MockTransport(respond), lambda _: answers.pop(0))), sent
    except Mistake as mistake:
        return mistake, sent


def test_only_globally_routed_addresses_are_public():
    assert [each for each in NOT_PUBLIC if is_public(ip_address(each))] == []
    assert all(is_public(ip_address(each)) for each in (PUBLIC, f"64:ff9b::{PUBLIC}", "2606:2800:21f::1"))


def test_a_name_with_any_private_address_is_refused():
    mistake, sent = fetch("http://site.test/", [[PUBLIC, PRIVATE]])
    assert mistake.refused and "site.test is a private address" in str(mistake) and sent == []


def test_the_request_goes_to_the_address_that_was_checked_under_its_own_name():
    page, [request] = fetch("https://site.test:8443/a?b=c", [[PUBLIC], [PRIVATE]])
    assert (str(request.url), page.url) == (f"https://{PUBLIC}:8443/a?b=c", "https://site.test:8443/a?b=c")
    assert (request.headers["host"], request.extensions["sni_hostname"]) == ("site.test:8443", "site.test")


@pytest.mark.parametrize("target", ["http://inside.test/", "/same-name-new-address"])
def test_a_redirect_is_checked_afresh(target):
    mistake, sent = fetch("http://site.test/", [[PUBLIC], [PRIVATE]], redirect=target)
    assert mistake.refused and len(sent) == 1


def test_a_redirect_to_another_scheme_is_refused():
    mistake, sent = fetch("http://site.test/", [[PUBLIC]], redirect="ftp://site.test/x")
    assert "only full http" in str(mistake) and len(sent) == 1


@pytest.mark.parametrize(
    ("allow", "passes"), [("Wiki.test", True), ("10.0.0.0/8", True), ("other.test", False), ("10.9.0.0/16", False)]
)
def test_a_crew_can_allow_a_name_or_a_network(allow, passes):
    assert bool(fetch("http://wiki.test/", [[PRIVATE]], [allow])[1]) == passes
