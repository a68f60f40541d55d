"""A client that holds every answer of the API to its own OpenAPI document."""

import base64
import json
import re
from typing import NamedTuple

from jsonschema import Draft202012Validator

from offhook.runtime.net.fetch import Fetcher
from tests.support.parties import CALLER_NUMBER, CLINIC_NUMBER, PLATFORM

TOKEN = "t" * 32
SECRET = base64.b64encode(b"a secret for these tests only").decode()
BOOK = {"task": "book", "service": "check-up"}


class Answer(NamedTuple):
    status: int
    json: dict


class Client:
    def __init__(self, fetcher, url):
        self.fetcher, self.url, self._document = fetcher, f"{url}/api/v1", None

    async def document(self):
        if not self._document:
            reply = await self.fetcher.request("GET", f"{self.url}/openapi.json")
            self._document = json.loads(reply.body)
        return self._document

    async def errors(self, schema, value):
        whole = {**schema, "components": (await self.document())["components"]}
        return [error.message for error in Draft202012Validator(whole).iter_errors(value)]

    async def ask(self, method, path, body=None, *, key=None, token=TOKEN):
        headers = {"Authorization": token and f"Bearer {token}", "Idempotency-Key": key}
        sent = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        given = {name: value for name, value in headers.items() if value}
        reply = await self.fetcher.request(method, self.url + path, sent, given, timeout=60)
        answer = Answer(reply.status, json.loads(reply.body))
        (entry,) = [
            methods[method.lower()]
            for template, methods in (await self.document())["paths"].items()
            if re.fullmatch(re.sub("{.*?}", "[^/]+", template), path.partition("?")[0])
        ]
        described = entry["responses"].get(str(reply.status), entry["responses"]["default"])
        assert not await self.errors(schema_of(described), answer.json)
        if reply.status == 200 and body:
            assert not await self.errors(schema_of(entry["requestBody"]), json.loads(sent))
        return answer

    async def start(self, clinic, *tasks, key="first", **more):
        body = {"target": CLINIC_NUMBER, "tasks": tasks, "card": clinic.identity.url, **more}
        return await self.ask("POST", "/calls", body, key=key)

    async def finish(self, call):
        while call["state"] == "under_way":
            call = (await self.ask("GET", f"/calls/{call['id']}?wait=20")).json
        return call


def schema_of(part):
    return part["content"]["application/json"]["schema"]


def api_config(world, **tables):
    tables = {"caller": PLATFORM, "api": {"tokens": ["o" * 40, TOKEN]}, **tables}
    return world.config("caller.example", **tables)


def client_for(world, config):
    fetcher = Fetcher(config.fetch, world.resolver)
    world.stack.push_async_callback(fetcher.close)
    return Client(fetcher, config.server.url())


async def open_api(world, **tables):
    config = api_config(world, **tables)
    await world.stack.enter_async_context(world.open(config, CALLER_NUMBER))
    return client_for(world, config)
