"""Beam search, for a batch of sentences that each stand at their own position."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxnmt.models.protocol import IMPOSSIBLE
from jaxnmt.search.candidates import Candidates, pick, top_k
from jaxnmt.search.strategy import Hypotheses, Move, Position, append


class Beams(NamedTuple):
    """The live hypotheses, best first, and the best finished ones."""

    tokens: Int[Array, "batch beam length"]
    scores: Float[Array, "batch beam"]
    finished: Hypotheses


@dataclasses.dataclass(frozen=True, kw_only=True)
class BeamSearch:
    """Ranks finished hypotheses by log-probability / length ** `length_penalty`.

    It goes on until the `nbest` are settled, and keeps `spare` more of those finished by then.
    """

    width: int
    length_penalty: float
    lookahead: int
    nbest: int = 1
    spare: int = 0

    def start(self, batch: int, length: int) -> Beams:
        """Returns beams with one live, empty hypothesis, and none finished."""
        live = Hypotheses.none(batch, self.width, length)
        scores = live.log_probabilities.at[:, 0].set(0)
        return Beams(live.tokens, scores, Hypotheses.none(batch, self.nbest + self.spare, length))

    def advance(self, beams: Beams, candidates: Candidates, at: Position) -> tuple[Beams, Move]:
        """Extends the beams by one token, and returns them with the move that it made."""
        scores, parents, tokens = candidates.best(beams.scores, self.width)
        scores = jnp.where(at.must_end[:, None], IMPOSSIBLE, scores)
        finished = self._finish(beams, candidates, scores, at)
        after = Beams(append(pick(beams.tokens, parents), tokens, at), scores, finished)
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
        counts = ((rivals[:, None] > ended[..., None]).sum(-1) < self.width) & at.may_end[:, None]
        lengths = jnp.broadcast_to(at.length[:, None], ended.shape)
        new = Hypotheses(beams.tokens, lengths, jnp.where(counts, ended, IMPOSSIBLE))
        both = jax.tree.map(lambda *x: jnp.concatenate(x, 1), beams.finished, new)
        _, best = top_k(self._rank(both.log_probabilities, both.lengths), self.nbest + self.spare)
        return jax.tree.map(lambda x: pick(x, best), both)

    def _is_settled(self, beams: Beams, at: Position) -> Bool[Array, "batch"]:
        """Returns whether the best live hypothesis would lose, given `lookahead` free units."""
        hope = self._rank(beams.scores[:, 0], jnp.minimum(at.length + 1 + self.lookahead, at.limit))
        last = jax.tree.map(lambda x: x[:, self.nbest - 1], beams.finished)
        return hope <= self._rank(last.log_probabilities, last.lengths)

    def _rank(self, log_probabilities: Array, lengths: Array) -> Array:
        return log_probabilities / (lengths + 1.0) ** self.length_penalty
