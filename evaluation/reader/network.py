"""The reader's two networks, in PyTorch."""

import json
from collections.abc import Iterable

import torch
from tokenizers import Regex, Tokenizer, normalizers
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

from offhook.language.acts import ACTS
from offhook.language.reader.model import COMMITMENTS, MAX_TOKENS, ROLES, WIDTH

BASE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
VOCABULARY = 15_000  # of its 250,000 pieces, which would take 96 MB
SPECIAL_TOKENS = 4
LETTERS = frozenset("▁abcdefghijklmnopqrstuvwxyzàâáçéèêëíîïñóôúùûüœ0123456789'.,?!¿¡:-$€£%/[]#*@&+")
FROZEN_LAYERS = 4  # quicker to train, and what they know of French and Spanish stays
DROPOUT = 0.15
ROW_TOKENS = 48


def pruned_tokenizer(texts: Iterable[str]) -> tuple[Tokenizer, list[int]]:
    """A lower-case tokenizer for our three languages, and its pieces' ids in the base model."""
    whole = AutoTokenizer.from_pretrained(BASE).backend_tokenizer
    whole.no_padding()
    whole.enable_truncation(MAX_TOKENS)
    apostrophes = normalizers.Replace(Regex("[\u2018\u2019\u02bc`]"), "'")
    whole.normalizer = normalizers.Sequence(
        [normalizers.NFKC(), normalizers.Lowercase(), apostrophes]
    )
    used = {piece for each in whole.encode_batch(list(texts)) for piece in each.ids}
    plan = json.loads(whole.to_str())
    pieces = plan["model"]["vocab"]
    ours = [at for at, (piece, _) in enumerate(pieces) if LETTERS.issuperset(piece)]
    ours.sort(key=lambda at: (at not in used and len(pieces[at][0]) > 1, -pieces[at][1]))
    kept = [*range(SPECIAL_TOKENS), *sorted(ours[: VOCABULARY - SPECIAL_TOKENS])]
    plan["model"]["vocab"] = [[pieces[at][0], round(pieces[at][1], 3)] for at in kept]
    plan["added_tokens"] = []  # so that "<s>" in someone's words is only text
    return Tokenizer.from_str(json.dumps(plan)), kept


class Encoder(nn.Module):
    """Reads turns, each alone."""

    def __init__(self, kept: list[int]) -> None:
        super().__init__()
        base = AutoModel.from_pretrained(BASE)
        self.heads, hidden = base.config.num_attention_heads, base.config.hidden_size
        given = base.embeddings
        places = given.position_embeddings.weight + given.token_type_embeddings.weight[0]
        self.words = nn.Embedding.from_pretrained(given.word_embeddings.weight[kept].detach())
        self.places = nn.Embedding.from_pretrained(places[:MAX_TOKENS].detach())
        self.norm = given.LayerNorm.requires_grad_(False)
        self.layers = base.encoder.layer
        self.layers[:FROZEN_LAYERS].requires_grad_(False)
        self.marks = nn.Linear(hidden, len(ACTS) + WIDTH)
        self.pool = nn.Sequential(nn.Linear(hidden + WIDTH, WIDTH), nn.LayerNorm(WIDTH))
        self.voice = nn.Linear(hidden, 3)

    def forward(self, ids: Tensor) -> tuple[Tensor, ...]:
        """One turn, as the package reads it. The outputs are those of an `EncodedTurn`."""
        x = self._tokens(ids, torch.arange(ids.shape[1]), None)
        peaks, places = self.marks(x).max(1)
        vector, peaks, voice = self._summary(x.mean(1), peaks)
        return vector, peaks, places[:, : len(ACTS)], voice

    def many(self, turns: list[list[int]]) -> tuple[Tensor, ...]:
        """Each turn's vector, peaks and voice. They are packed into rows, to spare padding."""
        width = max(ROW_TOKENS, *map(len, turns))
        rows: list[list[tuple[int, int, int]]] = []
        for turn, ids in sorted(enumerate(turns), key=lambda each: -len(each[1])):
            row = next((row for row in rows if len(row) + len(ids) <= width), None)
            if row is None:
                rows.append(row := [])
            row += [(token, place, turn) for place, token in enumerate(ids)]
        packed = torch.tensor([row + [(0, 0, len(turns))] * (width - len(row)) for row in rows])
        ids, places, owners = packed.unbind(-1)
        apart = (owners[:, None, :, None] != owners[:, None, None, :]) * -1e4
        with torch.autocast("cpu", torch.bfloat16):
            x = self._tokens(ids, places, apart.bfloat16()).flatten(0, 1)
            marks = self.marks(x)

        def by_turn(values: Tensor, how: str) -> Tensor:
            into = torch.zeros(len(turns) + 1, values.shape[1])
            index = owners.reshape(-1, 1).expand_as(values)
            return into.scatter_reduce(0, index, values.float(), how, include_self=False)[:-1]

        return self._summary(by_turn(x, "mean"), by_turn(marks, "amax"))

    def _summary(self, mean: Tensor, peaks: Tensor) -> tuple[Tensor, ...]:
        vector = self.pool(torch.cat([mean, peaks[:, len(ACTS) :]], 1))
        return vector, peaks[:, : len(ACTS)], self.voice(mean)

    def _tokens(self, ids: Tensor, places: Tensor, apart: Tensor | None) -> Tensor:
        """BERT, less its inner dropout and fused attention, which are slow to train on a CPU."""
        x = self.norm(self.words(ids) + self.places(places))
        x = functional.dropout(x, DROPOUT / 2, self.training)
        for layer in self.layers:
            own, after = layer.attention.self, layer.attention.output
            size = own.attention_head_size
            query, key, value = (
                part(x).reshape(x.shape[0], -1, self.heads, size).transpose(1, 2)
                for part in (own.query, own.key, own.value)
            )
            scores = query @ key.transpose(2, 3) * size**-0.5
            mixed = (scores if apart is None else scores + apart).softmax(-1) @ value
            x = after.LayerNorm(x + after.dense(mixed.transpose(1, 2).flatten(2)))
            x = layer.output.LayerNorm(x + layer.output.dense(layer.intermediate(x)))
        return x


class Context(nn.Module):
    """Weighs each turn with the goal and the turns before it. The goal is the first turn."""

    def __init__(self) -> None:
        super().__init__()
        self.roles = nn.Embedding(len(ROLES), WIDTH)
        self.join = nn.Linear(3 * WIDTH + len(ACTS), WIDTH)
        self.cell = nn.GRUCell(WIDTH, WIDTH)
        self.mix = nn.Sequential(nn.Linear(3 * WIDTH, WIDTH), nn.GELU(), nn.Dropout(DROPOUT))
        self.acts = nn.Linear(WIDTH, len(ACTS))
        self.met = nn.Linear(WIDTH, 1)
        self.kinds = nn.Linear(WIDTH, len(COMMITMENTS))
        self.drop = nn.Dropout(DROPOUT)
        with torch.no_grad():
            self.roles.weight *= 0.3
            self.acts.bias.fill_(-4.0)  # most acts are rare
            self.cell.bias_hh[WIDTH : 2 * WIDTH] = 1.0  # start out remembering

    def forward(
        self, vector: Tensor, peaks: Tensor, role: Tensor, goal: Tensor, state: Tensor
    ) -> tuple[Tensor, ...]:
        """One step, with its logits."""
        turn = self.inputs(vector, peaks, role, goal)
        after = self.cell(turn, state)
        return after, *self.outputs(turn, peaks, state, after)

    def inputs(self, vector: Tensor, peaks: Tensor, role: Tensor, goal: Tensor) -> Tensor:
        vector, goal = self.drop(vector), self.drop(goal)
        joined = torch.cat([vector, goal, vector * goal, torch.tanh(peaks / 3)], -1)
        return functional.gelu(self.join(joined) + self.roles(role))

    def outputs(
        self, turn: Tensor, peaks: Tensor, before: Tensor, after: Tensor
    ) -> tuple[Tensor, ...]:
        mixed = self.mix(torch.cat([turn, before, after], -1))
        return self.acts(mixed) + peaks, self.met(mixed)[..., 0], self.kinds(mixed)
