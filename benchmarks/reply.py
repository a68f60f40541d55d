"""The gap from their last sound to the first of our reply, timed at their end of the call.

Customers book at a salon through G.711 with noise 25 dB down, and pause inside some of their turns.
Offhook's reception answers over SIP. Pipecat then gets the same sounds, with the same Whisper and
the same voice. Last, hosts answer Offhook's caller. All share the cores. It takes 15 minutes.
"""

import asyncio
import json
import math
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import Result, free_port, run_server
from benchmarks.spoken.lines import Wire, answering_sip, over_a_stream, over_sip
from benchmarks.spoken.people import RATE, Customer, Host, Line, holds
from offhook.legs.speech.model_worker import cores
from offhook.legs.speech.piper import fetch_voice
from offhook.legs.speech.whisper_files import fetch_whisper
from offhook.legs.speech_settings import DEFAULT_VOICES, ENGLISH_MODEL
from offhook.testing.child import child_process

FIRST_SEED = 0
AT_ONCE = (2, 2, 2, 2, 2, 6, 12)
"""Calls in each round. The headline is of the rounds with the fewest."""
PEER_AT_ONCE = (1, 1, 1, 1, 1, 1, 2, 2)
HOSTS = 4
GOAL_MS = 650
ROUND_S = 45
"""No turn is begun later than this in a call."""
STAGGER_S = 6
"""The calls of a round begin over this long, as real ones do not speak in step."""
NO_REPLY_S = 8.0
REPLY_OVER_S = 0.8


class Exchange(NamedTuple):
    line: Line
    gap_ms: float
    talked_over: bool
    heard: str = ""
    reply: str = ""


Rounds = dict[int, list[list[Exchange]]]
"""The turns of each call, by how many calls there were at once."""


async def measure() -> Result:
    ours = await _reception()
    peers, callers = await _pipecat(ours[min(AT_ONCE)]), await _caller()
    details = _figures("", ours) | _capacity("", ours) | _errors(ours)
    details |= _figures("Pipecat: ", peers) | _capacity("Pipecat: ", peers)
    details |= _figures("Our caller: ", callers)
    gap, peer_gap = _median(ours[min(ours)]), min(map(_median, peers.values()))
    return Result("reply", gap, peer_gap, "ms", peer_gap / gap, details)


async def _reception() -> Rounds:
    people = iter([Customer(FIRST_SEED + seed) for seed in range(sum(AT_ONCE))])
    rounds: Rounds = {}
    with tempfile.TemporaryDirectory() as folder:
        speech = json.dumps({"max_calls": 2 * max(AT_ONCE)})
        async with child_process("-m", "benchmarks.spoken.salon", folder, speech) as (address,):
            for number, calls in enumerate(AT_ONCE):
                logs = [Path(folder, f"call-{number}-{each}") for each in range(calls)]
                done = await _round([_book(address, next(people), log) for log in logs])
                rounds.setdefault(calls, []).extend(done)
    return rounds


async def _pipecat(scripts: list[list[Exchange]]) -> Rounds:
    rounds: Rounds = {}
    peer, port = Path(__file__).parent / "peers/pipecat_reply.py", free_port()
    models = fetch_whisper(ENGLISH_MODEL), fetch_voice(DEFAULT_VOICES["en"])[1]
    with run_server([sys.executable, peer, str(port), *models], port):
        await _replay(port, scripts[-1][:1])  # to warm it up
        for calls in PEER_AT_ONCE:
            done = await _round([_replay(port, script) for script in scripts[:calls]])
            rounds.setdefault(calls, []).extend(done)
            scripts = scripts[calls:]
    return rounds


async def _caller() -> Rounds:
    hosts = {free_port(): Host(FIRST_SEED + seed) for seed in range(HOSTS)}
    calls = [asyncio.create_task(_take_booking(*each)) for each in hosts.items()]
    with tempfile.TemporaryDirectory() as folder:
        async with child_process("-m", "benchmarks.spoken.assistant", folder, *map(str, hosts)):
            return {HOSTS: await _round(calls)}


async def _round(calls: Sequence[Awaitable[list[Exchange]]]) -> list[list[Exchange]]:
    async def begin(number: int) -> list[Exchange]:
        await asyncio.sleep(STAGGER_S * number / max(len(calls), 4))
        return await calls[number]

    done = await asyncio.gather(*map(begin, range(len(calls))))
    for turn in (turn for call in done for turn in call):
        marks = f"{len(calls):2} {turn.gap_ms:5.0f} ms{' OVER' * turn.talked_over}"
        print(marks, turn.line.text, f"[{turn.heard}]", turn.reply, file=sys.stderr)
    return done


async def _book(address: str, person: Customer, log: Path) -> list[Exchange]:
    def noted(speaker: str, since: int) -> str:
        return " ".join(text for who, text in lines()[since:] if who == speaker)

    def lines() -> list[list[str]]:
        return list(map(json.loads, log.read_text().splitlines())) if log.exists() else []

    turns, ends = [], time.monotonic() + ROUND_S
    async with over_sip(address, log.name) as wire:
        while "?" not in noted("us", 0) and time.monotonic() < ends:
            await asyncio.sleep(0.1)
        await _until_quiet(wire)
        line = person.lines["request"]
        while wire.is_up and time.monotonic() < ends:
            since = len(lines())
            turn = await _exchange(wire, line, ends)
            turns.append(turn._replace(heard=noted("them", since), reply=noted("us", since)))
            line = person.answer(turns[-1].reply)
    return turns


async def _replay(port: int, script: list[Exchange]) -> list[Exchange]:
    ends = time.monotonic() + ROUND_S
    # The first sentence decides the gap, and the rest would only take time.
    replies = [re.split(r"(?<=[.?]) ", turn.reply or "You're booked.")[0] for turn in script]
    async with over_a_stream(f"ws://127.0.0.1:{port}/", replies) as wire:
        await asyncio.sleep(1.5)  # for its pipeline to start
        return [
            await _exchange(wire, turn.line, ends) for turn in script if time.monotonic() < ends
        ]


async def _take_booking(port: int, host: Host) -> list[Exchange]:
    async with answering_sip(port) as wire:
        ends = time.monotonic() + 2 * ROUND_S
        greeting, *rest = host.script
        turns = [await _exchange(wire, greeting, ends)]
        await _until_quiet(wire, 2 * REPLY_OVER_S)  # its opening has pauses of its own
        return turns + [await _exchange(wire, line, ends) for line in rest if wire.is_up]


async def _exchange(wire: Wire, line: Line, ends: float) -> Exchange:
    ended = await wire.say(line.sound)
    began = ended - len(line.sound) / RATE
    while not (wire.sounds and wire.sounds[-1] > ended) and time.monotonic() < ended + NO_REPLY_S:
        await asyncio.sleep(0.05)
    with suppress(TimeoutError):
        await asyncio.wait_for(_until_quiet(wire), max(ends - time.monotonic(), 0.3))
    first = next((at for at in wire.sounds if at > ended), ended + NO_REPLY_S)
    return Exchange(line, 1000 * (first - ended), any(began < at <= ended for at in wire.sounds))


async def _until_quiet(wire: Wire, seconds: float = REPLY_OVER_S) -> None:
    while wire.sounds and (left := wire.sounds[-1] + seconds - time.monotonic()) > 0:
        await asyncio.sleep(left)


def _gaps(calls: list[list[Exchange]]) -> list[float]:
    """A reply that began too soon has no gap. It is counted as talking over."""
    return sorted(turn.gap_ms for call in calls for turn in call if not turn.talked_over)


def _median(calls: list[list[Exchange]]) -> float:
    return statistics.median(_gaps(calls))


def _tail(calls: list[list[Exchange]]) -> float:
    gaps = _gaps(calls)
    return gaps[math.ceil(0.95 * len(gaps)) - 1]


def _figures(who: str, rounds: Rounds) -> dict[str, float]:
    figures = {}
    for at_once, calls in rounds.items():
        of = f"{at_once} at once ({len(_gaps(calls))} turns)"
        figures[f"{who}ms, the median gap, {of}"] = _median(calls)
        figures[f"{who}ms, within which 95% begin, {of}"] = _tail(calls)
    turns = [turn for calls in rounds.values() for call in calls for turn in call]
    paused = [turn.talked_over for turn in turns if "|" in turn.line.text]
    figures[f"{who}% talked over, of {len(paused)} turns with a pause"] = _percent(paused)
    return figures


def _capacity(who: str, rounds: Rounds) -> dict[str, float]:
    held = max(
        (at_once for at_once, calls in rounds.items() if _median(calls) <= GOAL_MS), default=0
    )
    return {f"{who}calls that a core holds with a median within {GOAL_MS} ms": held / cores()}


def _errors(rounds: Rounds) -> dict[str, float]:
    said, wrong = Counter[str](), Counter[str]()
    for call in (call for calls in rounds.values() for call in calls):
        first_tries = {turn.line.text: turn for turn in reversed(call)}
        for turn in first_tries.values():
            for kind, value in turn.line.values.items():
                said[kind] += 1
                wrong[kind] += not holds(turn.heard, value)
    return {f"% misheard, of {n} {kind}": 100 * wrong[kind] / n for kind, n in said.items()}


def _percent(flags: list[bool]) -> float:
    return 100 * sum(flags) / max(len(flags), 1)
