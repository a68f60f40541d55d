"""Every address here is loopback, and every port is one of the test's own servers."""

import asyncio
import gzip
from contextlib import asynccontextmanager

import dns.asyncresolver
import dns.message
import dns.rcode
import dns.rrset
import pytest
from starlette.responses import RedirectResponse, Response, StreamingResponse
from starlette.routing import Route

from offhook.errors import SettingsError, Unreachable
from offhook.runtime.net.fetch import Fetcher, FetchSettings, Forbidden
from tests.support.network import serving

pytestmark = pytest.mark.usefixtures("virtual_time")

BOMB = gzip.compress(bytes(1_000_000))


async def stream(chunk, pause):
    while True:
        yield chunk
        await asyncio.sleep(pause)


class Site:
    def __init__(self):
        self.requests = []
        self.routes = [Route("/{page}", self.answer, methods=["GET", "POST"])]

    async def answer(self, request):
        self.requests.append(request)
        match request.path_params["page"]:
            case "moved":
                return RedirectResponse("/echo")
            case "endless":
                return StreamingResponse(stream(bytes(50_000), 0.001))
            case "slow":
                return StreamingResponse(stream(b".", 1))
            case "bomb":
                return Response(BOMB, headers={"Content-Encoding": "gzip"})
            case "last":
                return Response(headers={"Connection": "close"})
        return Response(await request.body(), 201, {"Set-Cookie": "seen=1", "ETag": "v1"})

    def url(self, page, host="clinic.example"):
        return f"https://{host}:{self.port}/{page}"


@asynccontextmanager
async def closing(fetcher):
    try:
        yield fetcher
    finally:
        await fetcher.close()


@pytest.fixture
async def site(certificates):
    site = Site()
    async with serving(site.routes, certificates) as site.port:
        yield site


@pytest.fixture
async def fetcher(site, certificates, resolver):
    settings = FetchSettings(ca=certificates.ca, allow=("127.0.0.1/32",))
    async with closing(Fetcher(settings, resolver)) as fetcher:
        yield fetcher


async def test_requests_share_a_connection_and_no_cookie(fetcher, site):
    for body in (b"one", b"two"):
        reply = await fetcher.request("POST", site.url("echo"), body, {"X-Test": "yes"})
        assert (reply.status, reply.body, reply.headers["etag"]) == (201, body, "v1")
    first, second = site.requests
    assert first.client == second.client
    assert (second.headers["x-test"], second.cookies) == ("yes", {})


@pytest.mark.parametrize(
    "host",
    ["clinic.example", "localhost", "127.0.0.1", "127.0.0.1.", "127.1", "2130706433",
     "[::ffff:127.0.0.1]", "127\u30020\u30020\u30021"],
)  # fmt: skip
async def test_by_default_a_private_address_is_refused_however_it_is_spelled(
    site, certificates, resolver, host
):
    async with closing(Fetcher(FetchSettings(ca=certificates.ca), resolver)) as fetcher:
        with pytest.raises(Forbidden, match="allow"):
            await fetcher.request("GET", site.url("echo", host))
    assert site.requests == []


async def test_one_private_answer_among_allowed_ones_refuses_the_name(fetcher, site, resolver):
    resolver.hosts["clinic.example"] = ["127.0.0.1", "::1"]
    with pytest.raises(Forbidden):
        await fetcher.request("GET", site.url("echo"))
    assert site.requests == []


async def test_a_second_answer_that_differs_is_checked_like_the_first(fetcher, site, resolver):
    answers = [["127.0.0.1"], ["::1"]]

    async def changing(host):
        return answers.pop(0)

    resolver.addresses = changing
    assert (await fetcher.request("GET", site.url("last"))).status == 200
    assert answers == [["::1"]]
    with pytest.raises(Forbidden):
        await fetcher.request("GET", site.url("echo"))


@pytest.mark.parametrize(
    "url",
    ["http://clinic.example:{}/", "https://me:pw@clinic.example:{}/", "clinic.example:{}", "",
     "https://[oops:{}/", "https://[::1]@", "https://clinic.example:{}/" + "a" * 5000],
    ids=lambda url: url[:30],
)  # fmt: skip
async def test_only_plain_https_urls_are_fetched(fetcher, site, url):
    with pytest.raises(Forbidden):
        await fetcher.request("GET", url.format(site.port))


async def test_a_redirect_is_not_followed(fetcher, site):
    assert (await fetcher.request("GET", site.url("moved"))).status == 307
    assert len(site.requests) == 1


@pytest.mark.parametrize(("page", "why"), [("endless", "262144 bytes"), ("slow", "within 5 s")])
async def test_an_endless_or_slow_body_is_cut_off(fetcher, site, page, why):
    with pytest.raises(Unreachable, match=why) as failure:
        await fetcher.request("GET", site.url(f"{page}?token=hunter2"))
    assert "hunter2" not in str(failure.value)
    assert (await fetcher.request("POST", site.url("echo"), b"next")).body == b"next"


async def test_a_body_may_be_exactly_the_limit(fetcher, site):
    assert (await fetcher.request("POST", site.url("echo"), b"12345", max_bytes=5)).body == b"12345"
    with pytest.raises(Unreachable):
        await fetcher.request("POST", site.url("echo"), b"123456", max_bytes=5)


async def test_a_compressed_body_is_not_inflated(fetcher, site):
    assert (await fetcher.request("GET", site.url("bomb"))).body == BOMB


async def test_a_slow_resolver_counts_against_the_timeout(fetcher, site, resolver):
    resolver.addresses = lambda host: asyncio.sleep(3600)
    with pytest.raises(Unreachable, match="within 2 s"):
        await fetcher.request("GET", site.url("echo"), timeout=2)


async def test_a_certificate_must_be_trusted_and_for_that_name(fetcher, site, resolver):
    with pytest.raises(Unreachable, match="not valid for"):
        await fetcher.request("GET", site.url("echo", "impostor.example"))
    async with closing(Fetcher(FetchSettings(allow=("127.0.0.1",)), resolver)) as without_ca:
        with pytest.raises(Unreachable, match="not trusted"):
            await without_ca.request("GET", site.url("echo"))
    assert site.requests == []


async def test_a_missing_name_and_a_server_without_tls_are_told_apart(fetcher, site, resolver):
    resolver.hosts["gone.example"] = []
    with pytest.raises(Unreachable, match="not found in DNS"):
        await fetcher.request("GET", site.url("echo", "gone.example"))
    async with serving([]) as port:
        with pytest.raises(Unreachable, match="does not speak TLS"):
            await fetcher.request("GET", f"https://clinic.example:{port}/")


async def test_a_proxy_in_the_environment_is_ignored(fetcher, site, monkeypatch):
    async with serving([]) as port:
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{port}")
        assert (await fetcher.request("GET", site.url("echo"))).status == 201


async def test_a_wrong_ca_file_is_reported_at_once(tmp_path):
    with pytest.raises(SettingsError, match=r"fetch\.ca"):
        Fetcher(FetchSettings(ca=tmp_path / "absent.pem"))


class NameServer(asyncio.DatagramProtocol):
    def connection_made(self, transport):
        self.transport = transport

    def datagram_received(self, data, address):
        reply = dns.message.make_response(dns.message.from_wire(data))
        name = reply.question[0].name
        match str(name):
            case "proof.example.":
                reply.answer.append(dns.rrset.from_text(name, 60, "IN", "TXT", '"in " "parts"'))
            case "absent.example.":
                reply.set_rcode(dns.rcode.NXDOMAIN)
            case _:
                reply.set_rcode(dns.rcode.SERVFAIL)
        self.transport.sendto(reply.to_wire(), address)


async def test_an_absent_txt_record_is_told_apart_from_a_failed_look_up(monkeypatch):
    loop = asyncio.get_running_loop()
    server, _ = await loop.create_datagram_endpoint(NameServer, ("127.0.0.1", 0))
    stub = dns.asyncresolver.Resolver(configure=False)
    stub.port = server.get_extra_info("sockname")[1]
    stub.nameservers = ["127.0.0.1"]
    monkeypatch.setattr(dns.asyncresolver, "default_resolver", stub)
    fetcher = Fetcher(FetchSettings())
    assert await fetcher.txt("proof.example") == ["in parts"]
    assert await fetcher.txt("absent.example") == []
    with pytest.raises(Unreachable):
        await fetcher.txt("broken.example")
    server.close()
