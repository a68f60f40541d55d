"""Fits the reader to every source at once. Each lesson teaches only what its source knows."""

import random
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from evaluation.reader.export import export
from evaluation.reader.lessons import Lesson, Line
from evaluation.reader.network import Context, Encoder, pruned_tokenizer
from evaluation.reader.noise import Noise
from evaluation.reader.sources import all_sources
from offhook.language.acts import ACTS
from offhook.language.reader.model import COMMITMENTS, ROLES, WIDTH
from offhook.verdict.detector.weights import CLASSES

SEED = 7
EPOCHS = 7
BATCH_WORDS = 900
ENCODER_RATE, HEAD_RATE = 1.2e-4, 2e-3
WARM_UP = 0.06
DECIDING_ACTS = {"done": 3.0, "answer": 2.0, "undo": 2.0, "condition": 2.0, "yes": 1.5, "no": 1.5}
OUTCOME_WORTH = 4.0  # the last turn's `met`, beside 1 for any other turn's
VOICE_WORTH = (0.4, 0.5, 0.2)  # for each of `CLASSES`; most of the lessons' turns are agents'
UNLABELLED_WORTH = 0.2

Varied = tuple[Lesson, list[list[str]]]


def train(corpora: Path, out: Path, epochs: int = EPOCHS) -> None:
    torch.manual_seed(SEED)
    chance = random.Random(SEED)
    sources = all_sources(corpora)
    everything = [lesson for source in sources.values() for lesson in source.lessons]
    tokenizer, kept = pruned_tokenizer(
        text for each in everything for text in (each.goal or "", *(x.text for x in each.lines))
    )
    pools = {
        name: ([lesson for lesson in source.lessons if not lesson.held_out], source.draws)
        for name, source in sources.items()
    }
    noise = Noise(pools["dialogues"][0], chance)
    streams = [(_endless(pool, chance), min(draws, len(pool))) for pool, draws in pools.values()]
    batches = []
    for _ in range(epochs):
        drawn = [noise.vary(next(stream)) for stream, draws in streams for _ in range(draws)]
        batches += _batches(chance.sample(drawn, len(drawn)))
    encoder, context = Encoder(kept), Context()
    _fit(encoder, context, tokenizer, batches)
    export(encoder, context, tokenizer, out)


def _endless(pool: list[Lesson], chance: random.Random) -> Iterator[Lesson]:
    while True:
        yield from chance.sample(pool, len(pool))


def _batches(lessons: list[Varied]) -> Iterator[list[Varied]]:
    batch, words = [], 0
    for varied in lessons:
        batch.append(varied)
        words += sum(len(piece.split()) + 1 for pieces in varied[1] for piece in pieces)
        if words >= BATCH_WORDS:
            yield batch
            batch, words = [], 0


def _fit(
    encoder: Encoder, context: Context, tokenizer: Tokenizer, batches: list[list[Varied]]
) -> None:
    tuned = [weight for weight in encoder.layers.parameters() if weight.requires_grad]
    parts = encoder.marks, encoder.pool, encoder.voice, context
    new = [weight for part in parts for weight in part.parameters()]
    optimizer = torch.optim.AdamW(
        [{"params": tuned, "lr": ENCODER_RATE}, {"params": new, "lr": HEAD_RATE}], fused=True
    )
    steps, began, total = len(batches), time.monotonic(), 0.0
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (WARM_UP * steps), 1 - step / steps)
    )
    for step, batch in enumerate(batches, 1):
        loss = _loss(encoder, context, tokenizer, batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(tuned + new, 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        total += loss.item()
        if step % 100 == 0:
            seconds = time.monotonic() - began
            print(f"step {step} of {steps}: loss {total / 100:.3f}, {seconds:.0f} s", flush=True)
            total = 0.0


def _encode(encoder: Encoder, tokenizer: Tokenizer, texts: list[str]) -> list[Tensor]:
    """Each text's vector, peaks and voice."""
    distinct = list(dict.fromkeys(texts))
    rows = torch.tensor([distinct.index(text) for text in texts])
    return [part[rows] for part in encoder.many([tokenizer.encode(x).ids for x in distinct])]


def _loss(encoder: Encoder, context: Context, tokenizer: Tokenizer, batch: list[Varied]) -> Tensor:
    lines = [line for lesson, _ in batch for line in lesson.lines]
    texts, roles, lengths, spans = [], [], [], []
    for lesson, said in batch:
        first = len(texts)
        texts.append(lesson.goal or "")
        roles.append(ROLES.index("goal"))
        for line, pieces in zip(lesson.lines, said, strict=True):
            spans.append((len(texts), len(texts) + len(pieces) - 1))
            texts += pieces
            roles += [ROLES.index(line.role)] * len(pieces)
        lengths.append(len(texts) - first)
    vector, peaks, voice = _encode(encoder, tokenizer, texts)
    acts, met, kinds = _follow(context, vector, peaks, torch.tensor(roles), lengths)

    # A turn that was cut in two has an act if either piece has.
    first, last = torch.tensor(spans).T
    known = torch.tensor([[_worth(act, line) for act in ACTS] for line in lines])
    truth = torch.tensor([[float(act in line.acts) for act in ACTS] for line in lines])
    loss = _errors(torch.maximum(acts[first], acts[last]), truth, known)

    worth = [
        0.0 if line.met is None else OUTCOME_WORTH if line is lesson.lines[-1] else 1.0
        for lesson, _ in batch
        for line in lesson.lines
    ]
    loss += _errors(
        met[last], torch.tensor([float(bool(x.met)) for x in lines]), torch.tensor(worth)
    )

    voices = [CLASSES.index(line.voice) if line.voice else -1 for line in lines]
    loss += _mistakes(voice[last], voices, torch.tensor(VOICE_WORTH))
    start = 0
    for (lesson, _), length in zip(batch, lengths, strict=True):
        if lesson.kind:
            kind = COMMITMENTS.index(None if lesson.kind == "other" else lesson.kind)
            loss += _mistakes(kinds[[start if lesson.goal else start + length - 1]], [kind])
        if lesson.lines[-1].met and not any("done" in line.known for line in lesson.lines):
            # Its source does not say which turn confirmed it, but one did.
            theirs = [at for at in range(start, start + length) if ROLES[roles[at]] == "business"]
            yes = ACTS.index("answer" if lesson.kind == "information" else "done")
            loss += functional.softplus(-acts[theirs, yes].max())
        start += length
    return loss / 100


def _worth(act: str, line: Line) -> float:
    if act in line.known:
        return DECIDING_ACTS.get(act, 1.0)
    return UNLABELLED_WORTH if line.thorough else 0.0


def _follow(
    context: Context, vector: Tensor, peaks: Tensor, roles: Tensor, lengths: list[int]
) -> tuple[Tensor, ...]:
    """Run every call of a batch side by side, and give the logits of each turn."""
    goals = torch.cat([call[:1].expand_as(call) for call in vector.split(lengths)])
    turns = context.inputs(vector, peaks, roles, goals)
    states = [torch.zeros(len(lengths), WIDTH)]
    for step in pad_sequence(turns.split(lengths)):
        states.append(context.cell(step, states[-1]))
    stacked = torch.stack(states, 1)
    real = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    return context.outputs(turns, peaks, stacked[:, :-1][real], stacked[:, 1:][real])


def _errors(logits: Tensor, truth: Tensor, worth: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, truth, worth, reduction="sum")


def _mistakes(logits: Tensor, truth: list[int], worth: Tensor | None = None) -> Tensor:
    return functional.cross_entropy(
        logits, torch.tensor(truth), worth, ignore_index=-1, reduction="sum"
    )
