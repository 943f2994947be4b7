"""Beam search in PyTorch, for either of its models."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from benchmarks.copying.pytorch_device import DEVICE, to_device, varying
from jaxnmt.batch import BOS, EOS, PAD, TAG, Sentences
from jaxnmt.search.loop import length_limit


class Decoder(Protocol):
    def encode(self, source: np.ndarray) -> tuple[list[Tensor], list[Tensor]]:
        """Returns the memory and the first state. Their arrays have a row for each sentence."""

    def decode(
        self, memory: list[Tensor], state: list[Tensor], parents: Tensor, tokens: Tensor
    ) -> tuple[Tensor, list[Tensor]]:
        """Returns the logits and the next state, which have a row for each beam.

        `tokens` is `[sentences, beams]`. `parents` gives the row of `state` that each one follows.
        """


@torch.inference_mode()
def translate(model: Decoder, sources: Sentences, batch_size: int, width: int) -> list[list[int]]:
    """Returns the best translation of each source. Sources of like length share a batch."""
    order, found = np.argsort(sources.lengths), {}
    for start in range(0, len(order), batch_size):
        rows = order[start : start + batch_size]
        tokens = _beam_search(model, sources[rows], width).tolist()
        found |= {
            row: ids[: ids.index(PAD)] for row, ids in zip(rows.tolist(), tokens, strict=True)
        }
    return [found[row] for row in range(len(order))]


def _beam_search(model: Decoder, sources: Sentences, width: int) -> Tensor:
    """Returns padded translations, ranked with no length penalty.

    A sentence leaves the batch once no live beam can win.
    """
    count, limits = len(sources), length_limit(sources.lengths)
    memory, state = model.encode(sources.pad(count, sources.lengths.max() + 1))
    with torch.device(DEVICE):
        best, best_scores = torch.zeros(count, limits.max() + 1).long(), torch.full([count], -1e9)
        history, scores = torch.full([count, width, 1], BOS), torch.full([count, width], -1e9)
        alive, limits = torch.arange(count), to_device(limits)
    parents, scores[:, 0] = alive.repeat_interleave(width), 0
    for length in range(best.shape[1]):
        logits, state = model.decode(memory, state, parents, history[..., -1])
        ended, scores, beams, tokens = _expand(logits, scores)
        ended, ending_beam = ended.max(-1)
        rows, at_limit = torch.arange(len(alive), device=DEVICE), limits[alive] == length
        wins = (ended > best_scores[alive]) & ((ended >= scores[:, -1]) | at_limit) & (length > 0)
        best_scores[alive] = ended.where(wins, best_scores[alive])
        winners = history[rows, ending_beam, 1:]
        best[alive, :length] = winners.where(wins[:, None], best[alive, :length])
        (going,) = ((scores[:, 0] > best_scores[alive]) & ~at_limit).nonzero(as_tuple=True)
        if not len(going):
            break
        beams, scores = beams[going], scores[going]
        history = torch.cat([history[going[:, None], beams], tokens[going, :, None]], -1)
        parents = (going[:, None] * width + beams).flatten()
        if len(going) < len(alive):
            memory, alive = [x[going] for x in memory], alive[going]
    return best


def _expand(logits: Tensor, scores: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Returns each beam's score if it ends, and the best continuations' scores, beams and tokens.

    Each beam's best units are picked first, so the whole vocabulary is never stored in float32.
    """
    sentences, width = scores.shape
    offsets = scores.flatten() - _normaliser(varying(logits, 0))
    ended = (offsets + logits[:, EOS]).view(sentences, width)
    logits[:, : TAG + 1] = -torch.inf
    top, units = logits.topk(width, sorted=False)
    scores, chosen = (offsets[:, None] + top).view(sentences, -1).topk(width)
    return ended, scores, chosen // width, units.view(sentences, -1).gather(1, chosen)


@torch.compile(fullgraph=True)
def _normaliser(logits: Tensor) -> Tensor:
    return logits.float().logsumexp(-1)
