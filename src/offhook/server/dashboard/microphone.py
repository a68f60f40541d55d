"""An owner talks to their own reception through the browser, with no carrier."""

import hmac
from collections.abc import Awaitable, Callable
from http import HTTPStatus

import msgspec
from starlette.requests import HTTPConnection
from starlette.responses import Response

from offhook.business.call import answer
from offhook.calls.events import Event, Spoke
from offhook.errors import OffhookError
from offhook.legs.leg import Leg, attend
from offhook.legs.speech import Speech
from offhook.runtime.web.sockets import DEAF, Socket, SocketRoute
from offhook.server.dashboard.access import DASHBOARD_PATH
from offhook.server.dashboard.site import Site, Visit

OpenSpeech = Callable[[], Awaitable[Speech]]


async def page(visit: Visit) -> Response:
    return visit.show("microphone.html", business=visit.require_business())


def socket_route(site: Site, cookie: str, open_speech: OpenSpeech) -> SocketRoute:
    async def take_call(request: HTTPConnection, socket: Socket) -> None:
        from offhook.legs.browser import BrowserLeg

        key = request.path_params["business"]
        session = await site.access.session(request.cookies.get(cookie, ""))
        business = site.parties.businesses.get(key)
        # Another site's page could send the cookie too, but it cannot know the form's token.
        token = request.headers.get("sec-websocket-protocol", "").removeprefix("t").encode()
        if not (session and business and session.business in (None, key)):
            return socket.refuse(HTTPStatus.FORBIDDEN)
        if not hmac.compare_digest(token, session.form_token.encode()):
            return socket.refuse(HTTPStatus.FORBIDDEN)
        socket.subprotocol = f"t{session.form_token}"
        try:
            speech = await open_speech()
            await speech.load_ears(business.settings.language)
            await speech.voice.render(business.hello)
        except OffhookError as problem:
            socket.accept(DEAF)
            socket.send(msgspec.json.encode({"problem": str(problem)}))
            return socket.close()
        leg = BrowserLeg(socket, business.settings.numbers[0], *speech)

        def show(event: Event) -> None:
            if isinstance(event, Spoke):
                leg.tell(speaker=event.speaker, text=event.text)

        async def serve(leg: Leg) -> None:
            await answer(business, leg, show)

        socket.accept(leg)
        site.runtime.spawn(attend(leg, serve))

    return SocketRoute(f"{DASHBOARD_PATH}/desk/{{business}}/microphone", take_call)
