import asyncio
import base64
import json
import subprocess
import sys

import pytest

from offhook.errors import CallEnded, InputError, SettingsError
from offhook.legs.leg import HungUp, KeyHeard
from offhook.legs.switchboard.client import Line, Switchboard
from offhook.legs.switchboard.outcomes import NotConnected
from offhook.legs.switchboard.payments import Budget, Facilitator
from offhook.legs.switchboard.phone import open_switchboard_phone
from offhook.protocols.switchboard import Refusal
from offhook.testing.line_demo import line_demo
from tests.support import needs
from tests.support.lines import PRICE, WALLET_KEY, acquainted, echo, json_service

pytestmark = pytest.mark.usefixtures("virtual_time")


@pytest.fixture
def virtual_start():
    """Now, since the x402 library dates a payment by the system's clock."""


async def answer(phone, handler=echo):
    phone.answer_with(handler)
    await asyncio.sleep(0.01)


def budget(amount, **other):
    needs.module("x402")
    return Budget(WALLET_KEY, amount, **{k: PRICE[k] for k in ("asset", "network")} | other)


async def test_the_demo_leaves_a_message(board):
    call = await line_demo(str(board.url))
    assert [turn.speaker for turn in call.turns] == ["us", "them", "us", "them"]
    assert [message.text for message in call.messages] == [call.turns[0].text]


async def test_both_ends_share_a_call_id_and_a_whole_frame_is_keys(board):
    ann, bob = await acquainted(board)
    events, infos = [], []

    async def record(leg):
        infos.append(leg.info)
        while not events or not isinstance(events[-1], HungUp):
            events.append(await leg.next_event())

    async with (
        open_switchboard_phone(bob, number="+14635550100") as theirs,
        open_switchboard_phone(ann) as ours,
    ):
        await answer(theirs, record)
        leg = await ours.dial(f"~{bob.address.upper()}")
        await leg.press("#1#")
        await leg.say("Key #1# now")
        with pytest.raises(InputError):
            await leg.say("é" * 40_000)
        await leg.hang_up()
        await asyncio.sleep(1)
    assert (infos[0].call_id, infos[0].dialled) == (leg.info.call_id, "+14635550100")
    assert events[:3] == [KeyHeard(key) for key in "#1#"]
    assert (events[3].text, events[4:]) == ("Key #1# now", [HungUp("done")])
    with pytest.raises(CallEnded):
        await leg.say("Hello?")


@pytest.mark.parametrize(("reassured", "heard"), [(True, "Done."), (False, None)])
async def test_moments_keep_a_listener_waiting(board, reassured, heard):
    async def slow(leg):
        async with leg.thinking():
            await asyncio.sleep(200 * reassured)
        await asyncio.sleep(200 * (not reassured))
        await leg.say("Done.")

    ann, bob = await acquainted(board)
    async with open_switchboard_phone(bob) as phone:
        await answer(phone, slow)
        leg = await ann.call(bob.address)
        assert await leg.hear() == heard
        await leg.hang_up()


async def test_a_listed_line_is_proven_by_its_challenge(board, resolver):
    resolver.hosts["clinic.example"] = []  # so that only the TXT record is looked at
    challenge = await board.challenge("Clinic.example")
    with pytest.raises(Refusal, match="not_proven"):
        await board.prove(challenge)
    resolver.records["_agentline.clinic.example"] = [challenge.challenge]
    line = await board.prove(challenge)
    assert (await line.door())["line"] == line.address == "clinic.example"


async def test_rotation_keeps_missed_calls_and_ends_the_old_secret(board):
    ann, bob = await acquainted(board)
    with pytest.raises(NotConnected, match="will be told"):
        await ann.call(bob.address, intent="deal")
    old = Line(board, bob.secret)
    await bob.rotate()
    assert [(slip.caller, slip.intent) for slip in await bob.missed()] == [(ann.address, "deal")]
    with pytest.raises(Refusal, match="bad_pass"):
        await old.missed()


def test_a_secret_is_never_sent_in_clear():
    with pytest.raises(SettingsError, match="https://"):
        Switchboard("http://switchboard.example")


def test_deep_json_is_still_refused_once_a_wallet_has_paid():
    """In a new process, since only the first import of the wallet's libraries does the harm."""
    needs.module("x402")
    program = f"""
import json
from offhook.legs.switchboard.payments import Budget
price = {PRICE!r}
wallet = Budget({WALLET_KEY!r}, 10**9, asset=price["asset"], network=price["network"])
assert wallet.pay({{"accepts": [price | {{"scheme": "exact", "maxTimeoutSeconds": 60}}]}})
try:
    json.loads("[" * 1_000_000)
except RecursionError:
    print("refused")
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (0, "refused\n"), ran.stderr


def is_signed_by_our_wallet(paid):
    """Recovers the payer as the token's contract would (EIP-3009)."""
    from eth_account import Account
    from eth_account.messages import encode_typed_data

    fields = "address from,address to,uint256 value,uint256 validAfter,uint256 validBefore"
    pairs = [field.split() for field in f"{fields},bytes32 nonce".split(",")]
    message = encode_typed_data(
        {**PRICE["extra"], "chainId": 84532, "verifyingContract": PRICE["asset"]},
        {"TransferWithAuthorization": [{"type": kind, "name": name} for kind, name in pairs]},
        paid["payload"]["authorization"],
    )
    recovered = Account.recover_message(message, signature=paid["payload"]["signature"])
    return recovered == Account.from_key(WALLET_KEY).address


@pytest.mark.parametrize("clears", [True, False])
async def test_a_paid_call_talks_only_once_it_is_settled(board, clears):
    ann, bob, wallet = await board.register(), await board.register(), budget(15_000)
    await bob.door(strangers="pay", price=PRICE)
    async with json_service(lambda _: {"success": clears}) as (url, posts):
        facilitator = Facilitator(url)
        async with open_switchboard_phone(bob, settle=facilitator.settle) as phone:
            await answer(phone, lambda leg: leg.say("Welcome."))
            leg = await ann.call(bob.address, budget=wallet)
            first = await leg.next_event()
            await leg.hang_up()
            with pytest.raises(NotConnected, match="10000 units"):  # 5,000 are left
                await ann.call(bob.address, budget=wallet)
        await facilitator.close()
    assert first.text == "Welcome." if clears else first == HungUp("payment_failed")
    [(request, body)] = posts
    assert request.url.path == "/settle" and is_signed_by_our_wallet(body["paymentPayload"])
    assert body["paymentRequirements"]["payTo"] == PRICE["payTo"]


async def test_a_paid_call_is_declined_without_a_settle(board):
    ann, bob = await board.register(), await board.register()
    await bob.door(strangers="pay", price=PRICE)
    async with open_switchboard_phone(bob) as phone:
        await answer(phone)
        with pytest.raises(NotConnected, match=r"^(busy|no_answer)"):
            await ann.call(bob.address, budget=budget(10_000))


@pytest.mark.parametrize("chain", [1, 137, 8453, 42161, 84532])
@pytest.mark.parametrize("set_by", ["our client", "any other"])
async def test_a_price_in_usdc_needs_no_extra(board, chain, set_by):
    network = f"eip155:{chain}"
    usdc = needs.module("x402.mechanisms.evm.default_assets").DEFAULT_ASSETS[network][0]
    token = {"asset": usdc["asset"], "network": network}
    price = {"amount": "10000", "payTo": PRICE["payTo"], **token}
    ann, bob = await board.register(), await board.register()
    if set_by == "our client":
        await bob.door(strangers="pay", price=price)
    else:
        await board.ask("line", {"strangers": "pay", "price": price}, dict, bob.secret)
    async with json_service(lambda _: {"success": True}) as (url, posts):
        facilitator = Facilitator(url)
        async with open_switchboard_phone(bob, settle=facilitator.settle) as phone:
            await answer(phone, lambda leg: leg.say("Welcome."))
            leg = await ann.call(bob.address, budget=budget(10_000, **token))
            await leg.next_event()
            await leg.hang_up()
        await facilitator.close()
    [(_, body)] = posts
    assert body["paymentRequirements"]["extra"] == {key: usdc[key] for key in ("name", "version")}


@pytest.mark.parametrize("extra", [None, {"name": "Test Coin"}, {"name": "Coin", "version": 2}])
async def test_a_price_that_cannot_settle_is_neither_set_nor_paid(board, extra):
    ann, bob, wallet = await board.register(), await board.register(), budget(10_000)
    door = {"strangers": "pay", "price": PRICE | {"extra": extra}}
    with pytest.raises(InputError, match='Add "extra"'):
        await bob.door(**door)
    await board.ask("line", door, dict, bob.secret)  # as the specification lets another client
    with pytest.raises(NotConnected, match="lacks its token's `name` and `version`"):
        await ann.call(bob.address, budget=wallet)
    assert wallet.left == 10_000


OFFER = PRICE | {"scheme": "exact", "maxTimeoutSeconds": 300}


@pytest.mark.parametrize(
    "change",
    [{"amount": "10001"}, {"amount": "-1"}, {"asset": "0x" + "c3" * 20}, {"network": "eip155:1"}],
)
async def test_nothing_outside_the_budget_is_signed(change):
    wallet = budget(10_000)
    assert (wallet.pay({"accepts": [OFFER | change]}), wallet.left) == (None, 10_000)


async def test_terms_cannot_get_a_standing_allowance_signed():
    extra = PRICE["extra"] | {"assetTransferMethod": "permit2"}
    payment = budget(10_000).pay({"accepts": [OFFER | {"extra": extra}]})
    assert is_signed_by_our_wallet(json.loads(base64.b64decode(payment)))
