"""What the search loop asks of beam search, greedy search and sampling."""

from typing import Any, NamedTuple, Protocol

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from jaxnmt.models.protocol import IMPOSSIBLE
from jaxnmt.search.candidates import Candidates


class Hypotheses(NamedTuple):
    """Finished translations, best first. `lengths` leave out EOS; `log_probabilities` count it."""

    tokens: Int[Array, "batch n length"]
    lengths: Int[Array, "batch n"]
    log_probabilities: Float[Array, "batch n"]

    @classmethod
    def none(cls, batch: int, n: int, length: int) -> "Hypotheses":
        tokens = jnp.zeros((batch, n, length), jnp.int32)
        return cls(tokens, tokens[..., 0], jnp.full((batch, n), IMPOSSIBLE, jnp.float32))


class Position(NamedTuple):
    """Where each sentence stands: tokens written, the most it may have, and its random seed."""

    length: Int[Array, "batch"]
    limit: Int[Array, "batch"]
    seed: UInt32[Array, "batch"]

    @property
    def may_end(self) -> Bool[Array, "batch"]:
        return self.length > 0  # Text in never gives a blank out.

    @property
    def must_end(self) -> Bool[Array, "batch"]:
        return self.length >= self.limit


class Move(NamedTuple):
    """The tokens to feed next, and the beams that they extend, if there is more than one."""

    tokens: Int[Array, "batch beam"]
    parents: Int[Array, "batch beam"] | None
    done: Bool[Array, "batch"]


class Strategy(Protocol):
    """Hashable settings. Its own state is a tree of `[batch, ...]` arrays."""

    @property
    def width(self) -> int: ...

    def start(self, batch: int, length: int) -> Any: ...

    def advance(self, own: Any, candidates: Candidates, at: Position) -> tuple[Any, Move]: ...

    def results(self, own: Any) -> Hypotheses: ...


def append(
    history: Int[Array, "batch beam length"], tokens: Int[Array, "batch beam"], at: Position
) -> Int[Array, "batch beam length"]:
    here = jnp.arange(history.shape[-1]) == at.length[:, None, None]
    return jnp.where(here, tokens[..., None], history)
