import pytest
from starlette.datastructures import Headers

from offhook.errors import InputError
from offhook.runtime.net.addresses import (
    Networks,
    client_address,
    is_public,
    parse_address,
    registrable_domain,
)

NOT_PUBLIC = """
    0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 169.254.1.1 172.16.0.1 192.0.0.100 192.168.1.1 198.18.0.1
    224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1 fec0::1 ff0e::1 ::10.0.0.1 ::ffff:10.0.0.1
    64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1:: 2001::1
"""


def test_only_the_public_internet_is_public():
    assert [text for text in NOT_PUBLIC.split() if is_public(parse_address(text))] == []
    for text in ("93.184.215.14", "::ffff:93.184.215.14", "64:ff9b::93.184.215.14", "2600::1"):
        assert is_public(parse_address(text))


@pytest.mark.parametrize(
    ("given", "domain"),
    [
        ("https://a.b.Example.co.uk:8443/card?x=1", "example.co.uk"),
        ("agents.clinic.example.", "clinic.example"),
        ("https://someone.github.io/", "someone.github.io"),
        ("www.bücher.example", "xn--bcher-kva.example"),
        ("https://clinic.example@other.example/", "other.example"),
        ("localhost:8750", "localhost"),
        ("https://127.0.0.1:8750/", "127.0.0.1"),
        ("https://[2001:db8::7]/", "2001:db8::/64"),
    ],
)
def test_a_host_counts_as_what_its_owner_registered(given, domain):
    assert registrable_domain(given) == domain


@pytest.mark.parametrize("given", ["", "https://", "https://[oops/"])
def test_a_url_without_a_host_has_no_domain(given):
    with pytest.raises(InputError):
        registrable_domain(given)


@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        ("192.0.2.1", ["192.0.2.9"], "192.0.2.1"),
        ("10.0.0.1", [], "10.0.0.1"),
        ("10.0.0.1", ["192.0.2.9, 192.0.2.1, 10.0.0.2"], "192.0.2.1"),
        ("10.0.0.1", ["192.0.2.9", "192.0.2.1"], "192.0.2.1"),
        ("::ffff:10.0.0.1", ["192.0.2.1:4711"], "192.0.2.1"),
        ("10.0.0.1", ["192.0.2.9, unknown"], "10.0.0.1"),
        ("2001:db8::1:2", [], "2001:db8::/64"),
    ],
)
def test_only_a_trusted_proxy_can_name_the_client(peer, forwarded, client):
    headers = Headers(raw=[(b"x-forwarded-for", line.encode()) for line in forwarded])
    assert client_address(peer, headers, Networks(["10.0.0.0/8"])) == client
