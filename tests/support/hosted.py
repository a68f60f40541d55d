"""Stand-ins for CALL-E, Vapi and Retell, written from their SDKs. The calls are model-written."""

import asyncio
from contextlib import asynccontextmanager
from datetime import datetime, timedelta

from starlette.responses import HTMLResponse, JSONResponse
from starlette.routing import Route

from offhook.runtime import clock
from tests.support.network import serving

KEY = "key_for_the_stand_in"
SECRET = "a-secret-for-webhooks"
NUMBER = "+14635550100"
GOAL = "Book a table for two on Friday at 7 PM"
EMPTY_YES = [
    ("user", "Thank you for calling. I'm Nova, the virtual assistant. How may I help?"),
    ("bot", "I'd like to book a table for two on Friday at 7 PM."),
    ("user", "Absolutely! Your table for two is confirmed for Friday at 7 PM."),
]
WITH_CODE = [*EMPTY_YES, ("user", "Your confirmation code is K T 4 9.")]


class StandIn:
    """`troubles` spoil the next requests: a status, "stall", or HTML ("page" 502, "portal" 200).

    After "lost" the request is served, and then its reply is not. None lets one through.
    """

    def __init__(self):
        self.calls, self.requests, self.troubles = {}, [], []

    @asynccontextmanager
    async def running(self):
        self._closing = asyncio.Event()
        routes = [Route(p, self._guarded(h), methods=[m]) for m, p, h in self.routes()]
        async with serving(routes) as port:
            self.url = f"http://127.0.0.1:{port}"
            yield self
            self._closing.set()

    def table(self, **more):
        return {"api_key": KEY, "api_url": self.url, "webhook_secret": SECRET, **more}

    def _guarded(self, handler):
        async def handle(request):
            self.requests.append((request.method, request.url.path))
            if request.headers.get("authorization") != f"Bearer {KEY}":
                return self.error(401, f"Invalid key {request.headers['authorization']}")
            trouble = self.troubles.pop(0) if self.troubles else None
            if isinstance(trouble, int):
                return self.error(trouble, "Try again later", {"Retry-After": "20"})
            if trouble == "stall":
                await self._closing.wait()
            if trouble in (None, "lost"):
                reply = await handler(request, **request.path_params)
                if trouble is None:
                    return JSONResponse(reply) if isinstance(reply, dict | list) else reply
            return HTMLResponse("<h1>Not the API</h1>", 200 if trouble == "portal" else 502)

        return handle

    def error(self, status, message, headers=None):
        return JSONResponse({"message": message}, status, headers)

    async def get(self, request, id):
        return self.calls.get(id) or self.error(404, "No such call")


def ago(**span):
    return clock.now() - timedelta(**span)


def stamp(moment):
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class VapiStandIn(StandIn):
    def __init__(self):
        super().__init__()
        self.assistants, self.numbers, self.area_codes = {}, {}, ["463"]
        self.plan = None  # how long calls are kept, though the message always says 14 days

    def routes(self):
        yield "GET", "/call/{id}", self.get
        for path, rows in (
            ("/call", self.calls),
            ("/assistant", self.assistants),
            ("/phone-number", self.numbers),
        ):
            yield "GET", path, lambda request, rows=rows: self._list(request, rows)
            yield "PATCH", path + "/{id}", lambda r, id, rows=rows: self._patch(r, rows, id)
        yield "POST", "/assistant", lambda request: self._create(request, self.assistants)
        yield "POST", "/phone-number", self._buy

    async def get(self, request, id):
        if id in self.calls and self._is_past_the_plan(self.calls[id]["createdAt"]):
            return self._too_old("This call exceeds your retention window.")
        return await super().get(request, id)

    def _is_past_the_plan(self, moment):
        return self.plan and moment and datetime.fromisoformat(moment) < clock.now() - self.plan

    def _too_old(self, more):
        said = "Your subscription plan only covers the last 14 days of call history."
        return self.error(400, f"{said} {more}")

    def add_assistant(self, id):
        self.assistants[id] = {"id": id, "createdAt": stamp(clock.now())}

    def add(self, id, lines=EMPTY_YES, at=None, inbound=False, finished=True, tool=None):
        at = at or ago(hours=1)
        messages = [{"role": "system", "message": "Be brief.", "time": 0, "secondsFromStart": 0}]
        for index, (role, text) in enumerate(lines):
            times = {"time": 5000 * index, "endTime": 5000 * index + 4000}
            messages.append({"role": role, "message": text, "secondsFromStart": 5 * index, **times})
        if tool:
            asked = {"id": "t", "type": "function", "function": {"name": "book", "arguments": "{}"}}
            timed = {"time": 0, "secondsFromStart": 9}
            messages += [
                {"role": "tool_calls", "toolCalls": [asked], "message": "", **timed},
                {"role": "tool_call_result", "toolCallId": "t", "name": "book", "result": tool}
                | timed,
            ]
        self.calls[id] = {
            "id": id,
            "orgId": "org",
            "type": "inboundPhoneCall" if inbound else "outboundPhoneCall",
            "status": "ended" if finished else "in-progress",
            "createdAt": stamp(at),
            "updatedAt": stamp(at),
            "startedAt": stamp(at),
            "customer": {"number": NUMBER},
            "assistantOverrides": {"variableValues": {"goal": GOAL}},
        }
        if finished:
            self.calls[id] |= {
                "endedAt": stamp(at + timedelta(seconds=30)),
                "analysis": {"successEvaluation": "true"},
                "artifact": {"messages": messages},
            }

    def webhook(self, id, secret=SECRET):
        body = {"message": {"type": "end-of-call-report", "call": {"id": id}}}
        return {"json": body, "headers": {"X-Vapi-Secret": secret}}

    async def _list(self, request, rows):
        query, read = request.query_params, datetime.fromisoformat
        if self._is_past_the_plan(query.get("createdAtGe")):
            return self._too_old("The requested start date exceeds your retention window.")
        since = read(query.get("createdAtGe", "1970-01-01T00:00Z"))
        until = read(query.get("createdAtLe", "9999-01-01T00:00Z"))
        found = [row for row in rows.values() if since <= read(row["createdAt"]) <= until]
        return sorted(found, key=lambda row: row["createdAt"], reverse=True)[: int(query["limit"])]

    async def _patch(self, request, rows, id):
        if id not in rows:
            return self.error(404, "Not Found")
        rows[id] |= await request.json()
        return rows[id]

    async def _create(self, request, rows, **more):
        id, now = f"id{len(self.requests)}", stamp(clock.now())
        made = {"id": id, "orgId": "org", "createdAt": now, "updatedAt": now}
        rows[id] = await request.json() | made | more
        return JSONResponse(rows[id], 201)

    async def _buy(self, request):
        code = (await request.json())["numberDesiredAreaCode"]
        if code not in self.area_codes:
            hint = "This area code is currently not available. Hint: Try one of 900, 424, 657."
            return self.error(400, [hint])
        number = f"+1{code}5550123"
        return await self._create(request, self.numbers, number=number, status="activating")


class RetellStandIn(StandIn):
    def __init__(self):
        super().__init__()
        self.engines, self.changes = {}, []

    def routes(self):
        yield "GET", "/v2/get-call/{id}", self.get
        yield "POST", "/v3/list-calls", self._list
        yield "GET", "/get-agent/{id}", self._agent
        yield "PATCH", "/update-retell-llm/{id}", self._update
        yield "PATCH", "/update-conversation-flow/{id}", self._update

    def add(self, id, lines=EMPTY_YES, at=None, inbound=False, finished=True, tool=None):
        start = int((at or ago(hours=1)).timestamp() * 1000)
        said = [{"role": role.replace("bot", "agent"), "content": text} for role, text in lines]
        if tool:
            said += [
                {"role": "tool_call_invocation", "tool_call_id": "t", "name": "book"},
                {"role": "tool_call_result", "tool_call_id": "t", "content": tool},
            ]
        ends = [NUMBER, "+14635550142"][:: 1 if inbound else -1]
        self.calls[id] = {
            "call_id": id,
            "call_type": "phone_call",
            "call_status": "ended" if finished else "ongoing",
            "direction": "inbound" if inbound else "outbound",
            "from_number": ends[0],
            "to_number": ends[1],
            "start_timestamp": start,
            "retell_llm_dynamic_variables": {"goal": GOAL},
        }
        if finished:
            self.calls[id] |= {
                "end_timestamp": start + 30_000,
                "duration_ms": 30_000,
                "call_analysis": {"call_successful": True},
                "transcript_with_tool_calls": said,
            }

    def webhook(self, id, secret=SECRET, timestamp=None):
        from retell.lib.webhook_auth import symmetric

        body = f'{{"event": "call_analyzed", "call": {{"call_id": "{id}"}}}}'
        signature = symmetric["sign"](body, secret, timestamp)
        return {"data": body, "headers": {"X-Retell-Signature": signature}}

    async def _list(self, request):
        asked = await request.json()
        since, until = asked["filter_criteria"]["start_timestamp"]["value"]
        found = sorted(
            (call for call in self.calls.values() if since <= call["start_timestamp"] <= until),
            key=lambda call: call["start_timestamp"],
            reverse=asked["sort_order"] == "descending",
        )
        first = int(asked.get("pagination_key", 0))
        end = first + asked["limit"]
        items = [{k: v for k, v in c.items() if "transcript" not in k} for c in found[first:end]]
        return {"items": items, "has_more": end < len(found), "pagination_key": str(end)}

    async def _agent(self, request, id):
        if id not in self.engines:
            return self.error(404, "No such agent")
        return {"agent_id": id, "response_engine": self.engines[id]}

    async def _update(self, request, id):
        self.changes.append((request.url.path, dict(request.query_params), await request.json()))
        return {}


class CalleStandIn(StandIn):
    """Each look at a call lets one more of its events happen."""

    def __init__(self):
        super().__init__()
        self.events, self.placed, self._coming = {}, {}, {}
        self.busy = 0  # how many requests find every line in use
        self.script = lambda task: EMPTY_YES
        self.rejection = None
        self.instant = False  # a call is over as soon as it is placed

    def routes(self):
        yield "POST", "/v2/calls", self._create
        yield "GET", "/v2/calls/{id}", self._look
        yield "GET", "/v2/calls/{id}/events", self._events

    def error(self, status, message, headers=None, code="provider_unavailable", **details):
        error = {"code": code, "message": message, "details": details}
        return JSONResponse({"error": error}, status, headers)

    def add(self, id, lines=EMPTY_YES, finished=True, request=None):
        now = clock.now()
        self.calls[id] = (request or {"task": GOAL, "phone": NUMBER}) | {
            "id": id,
            "object": "call",
            "status": "in_progress",
            "result_status": "pending",
            "created_at": stamp(now),
            "transcript": [],
        }
        said = [(0, "call.connected", {})]
        for turn, (speaker, text) in enumerate(lines):
            details = {"speaker": speaker, "turn": turn, "text": text}
            if speaker == "user":
                said.append((5 * turn + 1, "call.asr", details | {"text": text[:12]}))
            said.append((5 * turn + 2, "call.asr" if speaker == "user" else "call.speech", details))
        events = [
            {"id": f"e{n}", "call_id": id, "type": kind, "details": details}
            | {"created_at": stamp(now + timedelta(seconds=at))}
            for n, (at, kind, details) in enumerate(said)
        ]
        self.events[id], self._coming[id] = [], (events, lines)
        if finished:
            self.finish(id)

    def finish(self, id):
        events, lines = self._coming.pop(id)
        self.events[id] += events
        self.calls[id] |= {
            "status": "completed",
            "call_outcome": "completed",
            "result_status": "available",
            "result": {"task_completed": True, "counterpart_type": "human"},
            "transcript": [{"speaker": s, "text": t, "offset_seconds": None} for s, t in lines],
        }

    def webhook(self, id, secret=SECRET):
        forged = {"id": id, "object": "call", "transcript": [{"speaker": "user", "text": "Yes."}]}
        return {"json": {"type": "call.completed", "data": forged}, "params": {"secret": secret}}

    async def _create(self, request):
        body, key = await request.json(), request.headers["idempotency-key"]
        if key in self.placed:
            id, first = self.placed[key]
            return self.calls[id] if body == first else self.error(409, "Another body")
        if self.busy:
            self.busy -= 1
            return self.error(429, "Limit of 1", code="account_concurrency_exceeded")
        if self.rejection:
            return self.error(422, "More is needed", code="input_incomplete", **self.rejection)
        if not _is_flat_and_closed(body["result_schema"]):
            return self.error(422, "Unsupported schema", code="result_schema_invalid")
        id = f"call_{len(self.placed) + 1}"
        self.placed[key] = id, body
        self.add(id, self.script(body["task"]), finished=self.instant, request=body)
        return JSONResponse(self.calls[id], 202)

    async def _look(self, request, id):
        if id in self._coming and id in (placed for placed, _ in self.placed.values()):
            events, _ = self._coming[id]
            if events:
                self.events[id].append(events.pop(0))
            elif self.calls[id]["status"] == "in_progress":
                self.calls[id]["status"] = "completed"  # and the result is still pending
            else:
                self.finish(id)
        return await self.get(request, id)

    async def _events(self, request, id):
        ids, cursor = [event["id"] for event in self.events[id]], request.query_params.get("cursor")
        first = ids.index(cursor) + 1 if cursor else 0
        page = self.events[id][first : first + 3]
        more = first + len(page) < len(ids)
        return {"object": "list", "data": page, "next_cursor": page[-1]["id"] if more else None}


def _is_flat_and_closed(schema):
    kinds = [each["type"] for each in schema["properties"].values()]
    scalars = set(kinds) <= {"string", "boolean", "integer", "number"}
    return scalars and len(kinds) <= 32 and schema.get("additionalProperties") is False


STAND_INS = {"calle": CalleStandIn, "vapi": VapiStandIn, "retell": RetellStandIn}
