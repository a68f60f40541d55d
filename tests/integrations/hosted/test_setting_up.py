import pytest

from offhook.errors import PeerError, Unreachable, UsageError
from offhook.protocols import dialtone

pytestmark = pytest.mark.peers
on_vapi = pytest.mark.parametrize("vendor", ["vapi"])
on_retell = pytest.mark.parametrize("vendor", ["retell"])


@pytest.fixture
def practice(account):
    from offhook.integrations.hosted.vapi_practice import Practice

    return Practice(account)


def answering(stand_in):
    (number,) = stand_in.numbers.values()
    return stand_in.assistants[number["assistantId"]]


@on_vapi
async def test_vapis_suggestions_are_followed_but_not_to_a_premium_code(practice, stand_in):
    stand_in.area_codes = ["900", "657"]
    assert (await practice.set_up("463")).number == "+16575550123"
    assert stand_in.requests.count(("POST", "/phone-number")) == 3


@on_vapi
async def test_it_gives_up_when_no_suggestion_has_a_number(practice, stand_in):
    stand_in.area_codes = []
    with pytest.raises(PeerError, match="no number in 463, 424, 657"):
        await practice.set_up("463")


@on_vapi
async def test_a_purchase_whose_reply_is_lost_is_not_made_twice(practice, stand_in):
    stand_in.troubles = [None, None, None, "lost"]
    with pytest.raises(Unreachable, match="same command again"):
        await practice.set_up("463")
    assert (await practice.set_up("463")).number == "+14635550123"
    assert (len(stand_in.numbers), len(stand_in.assistants)) == (1, 1)


@on_vapi
async def test_the_commands_get_a_number_with_a_yes_and_switch_its_persona(
    command, settings_file, stand_in
):
    setup = ("vapi", "practice", "setup", "--area-code")
    assert "no practice number" in (await command("vapi", "practice", "use", "bot")).err
    assert "--yes" in (await command(*setup, "463")).err
    for refused in "900", "911", "46":
        assert "area code" in (await command(*setup, refused, "--yes")).err
    assert not stand_in.numbers
    assert "+14635550123" in (await command(*setup, "463", "--yes")).out
    for persona in "bot", "yes-bot", "menu", "dialtone":
        assert (await command("vapi", "practice", "use", persona)).code == 0
        assistant = answering(stand_in)
        assert assistant["name"].endswith(f": {persona}")
        assert assistant.get("keypadInputPlan", {}).get("enabled", False) == (persona == "menu")
        taught = dialtone.hear_acknowledgement(assistant["model"]["messages"][0]["content"])
        assert bool(taught) == (persona == "dialtone")
    assert len(stand_in.assistants) == 4


@on_vapi
async def test_listen_first_changes_nothing_else_of_an_assistant(account, stand_in):
    stand_in.assistants["a"] = {"id": "a"}
    await account.listen_first("a")
    assert stand_in.assistants["a"] == {"id": "a", "firstMessageMode": "assistant-waits-for-user"}


@on_retell
async def test_listen_first_is_set_on_the_version_of_the_engine_in_use(account, stand_in):
    stand_in.engines = {
        "a": {"type": "retell-llm", "llm_id": "llm_1", "version": 3},
        "b": {"type": "conversation-flow", "conversation_flow_id": "flow_1"},
        "c": {"type": "custom-llm", "llm_websocket_url": "wss://other.example"},
    }
    await account.listen_first("a")
    await account.listen_first("b")
    with pytest.raises(UsageError, match="custom LLM"):
        await account.listen_first("c")
    change = {"start_speaker": "user", "begin_after_user_silence_ms": 5000}
    assert stand_in.changes == [
        ("/update-retell-llm/llm_1", {"version": "3"}, change),
        ("/update-conversation-flow/flow_1", {}, change),
    ]
