import json
import sys

import pytest

from offhook.integrations.hosted.account import MAX_REASON_CHARS, VendorError
from offhook.integrations.hosted.settings import VapiSettings
from offhook.protocols import dialtone
from tests.support.hosted import GOAL, NUMBER

PREVIEW = ("calle", "call", NUMBER, "--goal", GOAL, "--for", "Alex {Example}", "--preview")
LOCAL = 'api_url = "http://127.0.0.1:9"'


async def test_a_preview_needs_no_settings_and_offers_a_nonce_that_can_be_heard(command):
    request = json.loads((await command(*PREVIEW, "--json")).out)
    task = request["task"]
    nonce = dialtone.hear_offer(task).nonce
    assert len(nonce) == 3 and dialtone.hear_acknowledgement(task).nonce == nonce
    assert "AI assistant calling on behalf of Alex {Example}" in task
    assert request["metadata"]["goal"] == GOAL


async def test_without_the_handshake_the_disclosure_and_the_rules_stay(command):
    task = (await command(*PREVIEW, "--no-handshake")).out
    assert "dialtone" not in task.lower()
    for rule in "AI assistant", "WITH A PERSON", "WITH A PHONE MENU", "WITH ANOTHER AI", "HONESTY":
        assert rule in task


@pytest.mark.parametrize("number", ["911", "+1 900 555 0100", "555-0100"])
async def test_a_number_that_is_never_dialled_is_not_compiled(command, number):
    ran = await command(*PREVIEW[:2], number, *PREVIEW[3:])
    assert (ran.code, ran.out) == (2, "") and "never dial" in ran.err


async def test_the_sentences_for_a_bot_hold_an_acknowledgement_that_we_hear(command):
    taught = (await command("retell", "dialtone", "--review", "pending")).out
    assert dialtone.hear_acknowledgement(taught) == dialtone.hear_offer(taught)
    assert dialtone.hear_review(taught) == "pending"


@pytest.mark.parametrize(
    ("table", "says"),
    [
        ("", 'api_key = "env:VAPI_API_KEY"'),
        (f'[vapi]\napi_key = "k k"\n{LOCAL}', "`api_key` is empty, or holds a space"),
        ('[vapi]\napi_key = "k"\napi_url = "http://other.example"', "https://"),
        (f'[vapi]\napi_key = "k"\nwebhook_secret = ""\n{LOCAL}', "at least 16"),
        (f'[vapi]\napi_key = "k"\n{LOCAL}', "the `vapi` extra"),
    ],
)
async def test_what_is_missing_is_named(command, home, monkeypatch, table, says):
    monkeypatch.setitem(sys.modules, "vapi", None)
    monkeypatch.delitem(sys.modules, "offhook.integrations.hosted.vapi", raising=False)
    (home / "offhook.toml").write_text(table)
    ran = await command("vapi", "judge", "c")
    assert ran.code == 2 and says in ran.err


def test_no_part_of_the_key_is_quoted_from_a_long_refusal():
    settings = VapiSettings(api_key="private-key-0123456789")
    refusal = VendorError(settings, 401, "x" * (MAX_REASON_CHARS - 15) + settings.api_key)
    assert "private" not in str(refusal)
