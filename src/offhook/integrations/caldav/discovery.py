"""Finds a calendar from the URL of a server or an account (RFC 6764, 5397 and 4791)."""

from dataclasses import dataclass
from urllib.parse import urljoin, urlsplit
from xml.etree import ElementTree

from offhook.conversation.records.ical import printable
from offhook.errors import PeerError
from offhook.integrations.caldav.client import CALDAV, DAV, XML, CalDavClient, understood
from offhook.runtime.net.addresses import registrable_domain

MAX_CALENDARS_NAMED = 10
MAX_REDIRECTS = 5
WELL_KNOWN = "/.well-known/caldav"

_LISTED, _REDIRECTS = 207, (301, 302, 303, 307, 308)
_NO_DAV_HERE = (200, 400, 401, 403, 404, 405, 501)  # as a web site may answer
_PROPERTIES = b"""<propfind xmlns="DAV:" xmlns:c="urn:ietf:params:xml:ns:caldav"><prop>
<resourcetype/><displayname/><current-user-principal/>
<c:calendar-home-set/><c:supported-calendar-component-set/>
</prop></propfind>"""


@dataclass(frozen=True)
class _Resource:
    url: str
    name: str
    is_calendar: bool
    """It takes events, which a list of reminders does not."""
    principal: str | None
    homes: list[str]


async def find_calendar(client: CalDavClient, url: str, name: str | None) -> str:
    """`url` if it is a calendar, or else the calendar with that name, or the only one."""
    start = await _start(client, url)
    if start.is_calendar:
        return start.url
    found = await _calendars_in(client, start.url) or await _accounts_calendars(client, start)
    chosen = [each for each in found if name is None or each.name.casefold() == name.casefold()]
    if len(chosen) == 1:
        return _trusted(url, chosen[0].url)
    if not found:
        raise PeerError("The CalDAV URL is not a calendar, and none was found from it.")
    listed = ", ".join(f'"{each.name}" ({each.url})' for each in found[:MAX_CALENDARS_NAMED])
    raise PeerError(
        "The CalDAV URL is not a calendar. Give as `calendar` the name, or as `url` the URL, of "
        f"one of those in it: {printable(listed)}"
    )


async def confirm_calendar(client: CalDavClient, url: str) -> None:
    """Check that a URL is a calendar.

    A server answers a search of any other folder with no events, which would look free.
    """
    if not any(each.is_calendar for each in await _describe(client, url)):
        raise PeerError("A CalDAV URL is not a calendar. Give the calendar's own.")


async def _start(client: CalDavClient, url: str) -> _Resource:
    """A mistyped path is an error. It must not lead to some other calendar."""
    found = []
    if urlsplit(url).path in ("", "/"):
        found = await _describe(client, url, may_fail=True)
        if not any(each.is_calendar or each.principal for each in found):
            found = await _describe(client, urljoin(url, WELL_KNOWN), may_fail=True)
    found = found or await _describe(client, url)
    with understood():
        return found[0]


async def _accounts_calendars(client: CalDavClient, start: _Resource) -> list[_Resource]:
    homes = start.homes
    if not homes and start.principal:
        principal = await _describe(client, _trusted(start.url, start.principal))
        homes = [home for each in principal for home in each.homes]
    return [
        each for home in homes for each in await _calendars_in(client, _trusted(start.url, home))
    ]


async def _calendars_in(client: CalDavClient, url: str) -> list[_Resource]:
    inside = await _describe(client, url, depth=1, may_fail=True)
    return [each for each in inside if each.is_calendar]


async def _describe(
    client: CalDavClient, url: str, *, depth: int = 0, may_fail: bool = False
) -> list[_Resource]:
    """The resource at `url`, and at depth 1 those that it holds."""
    expected = (_LISTED, *_REDIRECTS, *(_NO_DAV_HERE if may_fail else ()))
    headers = XML | {"Depth": str(depth)}
    for _ in range(MAX_REDIRECTS):
        reply = await client.request("PROPFIND", url, expected, _PROPERTIES, headers)
        with understood():
            if reply.status in _REDIRECTS:
                url = _trusted(url, urljoin(url, reply.headers["Location"]))
            elif reply.status == _LISTED:
                responses = ElementTree.fromstring(reply.body).iter(f"{DAV}response")
                return [_read(each, url, is_itself=depth == 0) for each in responses]
            else:
                return []
    raise PeerError("The CalDAV server redirects without end.")


def _read(response: ElementTree.Element, url: str, *, is_itself: bool) -> _Resource:
    def links(path: str) -> list[str]:
        return [urljoin(url, (each.text or "").strip()) for each in response.iterfind(path)]

    kinds = [each.get("name") for each in response.iter(f"{CALDAV}comp")]
    is_calendar = response.find(f".//{DAV}resourcetype/{CALDAV}calendar") is not None
    return _Resource(
        url=url if is_itself else links(f"{DAV}href")[0],
        name=response.findtext(f".//{DAV}displayname", "").strip(),
        is_calendar=is_calendar and (not kinds or "VEVENT" in kinds),
        principal=next(iter(links(f".//{DAV}current-user-principal/{DAV}href")), None),
        homes=links(f".//{CALDAV}calendar-home-set/{DAV}href"),
    )


def _trusted(source: str, target: str) -> str:
    """The password goes wherever we follow. Large services keep accounts on several hosts."""
    if registrable_domain(target) != registrable_domain(source):
        raise PeerError(
            f"The CalDAV server points to another site, {printable(urlsplit(target).netloc)}. "
            "If you trust it with your sign-in, give it as `url`."
        )
    return target
