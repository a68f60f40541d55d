"""Reads a typed function as an HTTP operation, to check requests and to write OpenAPI."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from importlib.metadata import version
from typing import Any, Literal, NamedTuple, get_args, get_type_hints

import msgspec
from starlette.requests import Request

from offhook.errors import InputError


class Header:
    """Marks a parameter as a header. One named `body` is the body, and the rest are in the URL."""


class Problem(msgspec.Struct, frozen=True):
    """The body of an error: a code for a program in `error`, and a sentence in `detail`."""

    error: str
    detail: str


class _Parameter(NamedTuple):
    argument: str
    place: Literal["path", "query", "header", "body"]
    type: Any
    required: bool

    @property
    def name(self) -> str:
        return self.argument.replace("_", "-").title() if self.place == "header" else self.argument

    async def read(self, request: Request) -> object:
        """The parameter's value in a request, or None if it is optional and was left out."""
        given = {
            "path": request.path_params,
            "query": request.query_params,
            "header": request.headers,
        }
        try:
            if self.place == "body":
                text = (await request.body()).decode("utf-8-sig")
                return msgspec.json.decode(text, type=self.type)
            if (value := given[self.place].get(self.name)) is not None:
                return msgspec.convert(value, self.type, strict=False)
        except (ValueError, RecursionError) as problem:
            raise InputError(f"`{self.name}`: {problem}.") from None
        if self.required:
            raise InputError(f"The {self.place} `{self.name}` is required.")
        return None


class Operation:
    def __init__(self, method: str, path: str, function: Callable[..., Awaitable[object]]) -> None:
        self.method, self.path, self.function = method, path, function
        hints = get_type_hints(function, include_extras=True)
        self.returns = hints["return"]
        self.parameters = [
            _Parameter(name, self._place(name, hints[name]), hints[name], p.default is p.empty)
            for name, p in inspect.signature(function).parameters.items()
        ]

    def _place(self, name: str, kind: object) -> Literal["path", "query", "header", "body"]:
        if name == "body":
            return "body"
        if Header in get_args(kind):
            return "header"
        return "path" if f"{{{name}}}" in self.path else "query"

    async def run(self, request: Request) -> object:
        values = {each.argument: await each.read(request) for each in self.parameters}
        return await self.function(**{name: v for name, v in values.items() if v is not None})


def openapi(operations: Sequence[Operation], url: str) -> bytes:
    types = [Problem]
    for operation in operations:
        types += [operation.returns, *(each.type for each in operation.parameters)]
    found, components = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(map(id, types), found, strict=True))
    paths: dict[str, dict[str, object]] = {}
    for operation in operations:
        paths.setdefault(operation.path, {})[operation.method.lower()] = _entry(operation, schemas)
    document = {
        "openapi": "3.1.0",
        "info": {"title": "Offhook", "version": version("offhook")},
        "servers": [{"url": url}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
    # Python's `\Z` is `$` in the regular expressions of JSON Schema.
    return msgspec.json.encode(document).replace(rb'\\Z"', b'$"')


def _entry(operation: Operation, schemas: dict[int, Any]) -> dict[str, Any]:
    def content(kind: object) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schemas[id(kind)]}}}

    entry: dict[str, Any] = {
        "operationId": operation.function.__name__,
        "summary": inspect.getdoc(operation.function),
        "parameters": [
            {"name": p.name, "in": p.place, "required": p.required, "schema": schemas[id(p.type)]}
            for p in operation.parameters
            if p.place != "body"
        ],
        "responses": {
            "200": {"description": "Done.", **content(operation.returns)},
            "default": {"description": "Not done.", **content(Problem)},
        },
    }
    for parameter in operation.parameters:
        if parameter.place == "body":
            entry["requestBody"] = {"required": True, **content(parameter.type)}
    return entry
