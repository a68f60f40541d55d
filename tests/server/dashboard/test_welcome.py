"""Addresses that lead to no page."""

import json

from offhook.errors import StoreError
from tests.server.dashboard.scene import open_scene

BROWSER = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}


async def test_a_browser_gets_a_page_that_leads_on_and_names_nobody(scene):
    person = await scene.visitor(scene.host, logged_in=False)

    for path, status in [("/", 200), ("/dashboard/no", 404), ("/atep/salon/sessions", 405)]:
        page = await person.request("GET", path, BROWSER)
        assert (page.status, page.link("Dashboard")) == (status, "/dashboard")
        assert not any(word in page.text for word in ("Cedar", "Juniper", "salon", "/directory"))
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]


async def test_a_switchboards_page_leads_to_its_directory(world):
    scene = await open_scene(world, host_tables={"switchboard": {}})
    person = await scene.visitor(scene.host, logged_in=False)

    page = await person.request("GET", "/", BROWSER)

    assert (await person.get(page.link("Directory"))).status == 200


async def test_a_program_gets_json(scene):
    program = await scene.visitor(scene.host, logged_in=False)

    pages = [await program.get(path) for path in ("/", "/api/v1/no", "/atep/salon/sessions")]

    assert [(page.status, json.loads(page.text)["error"]) for page in pages] == [
        (404, "not_found"),
        (404, "not_found"),
        (405, "method_not_allowed"),
    ]
    assert pages[-1].headers["Allow"] == "POST"


async def test_a_store_that_fails_is_told_in_a_page(scene, monkeypatch):
    async def fail(*_):
        raise StoreError("The disk is full.")

    operator = await scene.visitor(scene.host)
    with monkeypatch.context() as patch:
        patch.setattr(scene.host.runtime.store, "one", fail)
        page = await operator.get("/dashboard")

    assert page.status == 503 and "<h1>The database did not answer" in page.text
