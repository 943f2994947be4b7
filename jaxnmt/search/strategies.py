"""Beam search, greedy search and sampling, for sentences that each stand at their own position."""

import dataclasses
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from jaxnmt.batch import EOS
from jaxnmt.config.sections import MAX_TOP_K
from jaxnmt.models.protocol import IMPOSSIBLE
from jaxnmt.models.random import uniform
from jaxnmt.search.candidates import Candidates, inverse_cdf, pick, top_k


class Hypotheses(NamedTuple):
    """Finished translations, best first. `lengths` leave out EOS; `log_probabilities` count it."""

    tokens: Int[Array, "batch n length"]
    lengths: Int[Array, "batch n"]
    log_probabilities: Float[Array, "batch n"]

    @classmethod
    def none(cls, batch: int, n: int, length: int) -> "Hypotheses":
        """Returns `n` empty places for each sentence, which any real hypothesis outscores."""
        tokens = jnp.zeros((batch, n, length), jnp.int32)
        return cls(tokens, tokens[..., 0], jnp.full((batch, n), IMPOSSIBLE, jnp.float32))


class Position(NamedTuple):
    """Where each sentence stands: tokens written, the most it may have, and its random seed."""

    length: Int[Array, "batch"]
    limit: Int[Array, "batch"]
    seed: UInt32[Array, "batch"]

    @property
    def may_end(self) -> Bool[Array, "batch"]:
        """Whether EOS is allowed, which it is after the first token."""
        return self.length > 0  # Text in never gives a blank out.

    @property
    def must_end(self) -> Bool[Array, "batch"]:
        """Whether the translation has reached its length limit."""
        return self.length >= self.limit


class Move(NamedTuple):
    """The tokens to feed next, and the beams that they extend, if there is more than one."""

    tokens: Int[Array, "batch beam"]
    parents: Int[Array, "batch beam"] | None
    done: Bool[Array, "batch"]


class Strategy(Protocol):
    """A way to choose tokens, as a tree of settings. Its state holds `[batch, ...]` arrays."""

    @property
    def width(self) -> int:
        """The number of live hypotheses for each sentence."""

    def start(self, batch: int, length: int) -> Any:
        """Returns the state before the first token, with room for `length` tokens."""

    def advance(self, state: Any, candidates: Candidates, at: Position) -> tuple[Any, Move]:
        """Chooses the next tokens, and returns the new state and the move."""

    def results(self, state: Any) -> Hypotheses:
        """Returns the hypotheses of a state. They are final once a move is `done`."""


def _append(
    history: Int[Array, "batch beam length"], tokens: Int[Array, "batch beam"], at: Position
) -> Int[Array, "batch beam length"]:
    """Returns the histories with `tokens` written at each sentence's current position."""
    here = jnp.arange(history.shape[-1]) == at.length[:, None, None]
    return jnp.where(here, tokens[..., None], history)


class Beams(NamedTuple):
    """The live hypotheses, best first, and the best finished ones."""

    tokens: Int[Array, "batch beam length"]
    scores: Float[Array, "batch beam"]
    finished: Hypotheses


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, kw_only=True)
class BeamSearch:
    """Ranks finished hypotheses by log-probability / length ** `length_penalty`.

    It goes on until the `nbest` are settled, and returns the `kept` best of those finished by then.
    Only another `width` or `kept` needs compiling again.
    """

    width: int = dataclasses.field(metadata={"static": True})
    kept: int = dataclasses.field(default=1, metadata={"static": True})
    length_penalty: float
    lookahead: int
    nbest: int = 1

    def start(self, batch: int, length: int) -> Beams:
        """Returns beams with one live, empty hypothesis, and none finished."""
        live = Hypotheses.none(batch, self.width, length)
        scores = live.log_probabilities.at[:, 0].set(0)
        return Beams(live.tokens, scores, Hypotheses.none(batch, self.kept, length))

    def advance(self, beams: Beams, candidates: Candidates, at: Position) -> tuple[Beams, Move]:
        """Extends the beams by one token, and returns them with the move that it made."""
        scores, parents, tokens = candidates.best(beams.scores, self.width)
        scores = jnp.where(at.must_end[:, None], IMPOSSIBLE, scores)
        finished = self._finish(beams, candidates, scores, at)
        after = Beams(_append(pick(beams.tokens, parents), tokens, at), scores, finished)
        return after, Move(tokens, parents, at.must_end | self._is_settled(after, at))

    def results(self, beams: Beams) -> Hypotheses:
        """Returns each sentence's finished hypotheses, best first."""
        return beams.finished

    def _finish(
        self, beams: Beams, candidates: Candidates, live: Float[Array, "batch beam"], at: Position
    ) -> Hypotheses:
        """Returns the best finished hypotheses, counting those that end at this step.

        A hypothesis may end if that is among the step's `width` likeliest moves.
        """
        ended = beams.scores + candidates.end - candidates.normaliser
        rivals = jnp.concatenate([live, ended], -1)
        may_finish = ((rivals[:, None] > ended[..., None]).sum(-1) < self.width) & at.may_end[
            :, None
        ]
        lengths = jnp.broadcast_to(at.length[:, None], ended.shape)
        new = Hypotheses(beams.tokens, lengths, jnp.where(may_finish, ended, IMPOSSIBLE))
        both = jax.tree.map(lambda *x: jnp.concatenate(x, 1), beams.finished, new)
        _, best = top_k(self._rank(both.log_probabilities, both.lengths), self.kept)
        return jax.tree.map(lambda x: pick(x, best), both)

    def _is_settled(self, beams: Beams, at: Position) -> Bool[Array, "batch"]:
        """Returns whether the best live hypothesis would lose even with `lookahead` free units."""
        best_possible = self._rank(
            beams.scores[:, 0], jnp.minimum(at.length + 1 + self.lookahead, at.limit)
        )
        last = jax.tree.map(lambda x: x[:, self.nbest - 1], beams.finished)
        return best_possible <= self._rank(last.log_probabilities, last.lengths)

    def _rank(self, log_probabilities: Array, lengths: Array) -> Array:
        return log_probabilities / (lengths + 1.0) ** self.length_penalty


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Greedy:
    """Follows a single hypothesis, and takes the likeliest token at each step."""

    width = 1

    def start(self, batch: int, length: int) -> Hypotheses:
        """Returns an empty hypothesis for each sentence."""
        return jax.tree.map(jnp.zeros_like, Hypotheses.none(batch, 1, length))

    def advance(
        self, so_far: Hypotheses, candidates: Candidates, at: Position
    ) -> tuple[Hypotheses, Move]:
        """Appends one token to each hypothesis, and returns them with the move that it made."""
        score, token = self._choose(candidates, at)
        score = jnp.where(at.must_end, (candidates.end - candidates.normaliser)[:, 0], score)
        tokens = jnp.where(at.must_end, EOS, token)[:, None]
        total = so_far.log_probabilities + score[:, None]
        after = Hypotheses(_append(so_far.tokens, tokens, at), at.length[:, None], total)
        return after, Move(tokens, None, tokens[:, 0] == EOS)

    def results(self, so_far: Hypotheses) -> Hypotheses:
        """Returns each sentence's one hypothesis."""
        return so_far

    def _choose(
        self, candidates: Candidates, at: Position
    ) -> tuple[Float[Array, "batch"], Int[Array, "batch"]]:
        score, _, unit = (x[:, 0] for x in candidates.best(jnp.zeros_like(candidates.end), 1))
        end = (candidates.end - candidates.normaliser)[:, 0]
        ends = at.may_end & (end >= score)
        return jnp.where(ends, end, score), jnp.where(ends, EOS, unit)


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Sampling(Greedy):
    """Draws each token at random, keyed by the sentence and the position, and not by the batch."""

    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0

    def _choose(
        self, candidates: Candidates, at: Position
    ) -> tuple[Float[Array, "batch"], Int[Array, "batch"]]:
        draws = uniform(at.seed[:, None], at.length[:, None], jnp.arange(2))
        if not self.top_k and self.top_p == 1:
            return candidates.sample(draws, self.temperature, at.may_end)
        scores, tokens = candidates.likeliest(self.top_k or MAX_TOP_K, at.may_end)
        masses = jax.nn.softmax(scores / self.temperature)
        in_nucleus = jnp.cumsum(masses, -1) - masses < self.top_p
        place = inverse_cdf(jnp.where(in_nucleus, masses, 0), draws[:, 0])[:, None]
        return pick(scores, place)[:, 0], pick(tokens, place)[:, 0]
