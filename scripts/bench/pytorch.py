"""Our model in PyTorch, with cuDNN's LSTM in the encoder. Input feeding rules it out after that."""

import numpy as np
import torch
from torch import Tensor, nn

from jaxnmt.batch import BOS, EOS, PAD, TAG, Batch, Sentences
from jaxnmt.search.loop import length_limit

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def _mixed_precision() -> torch.autocast:
    return torch.autocast(DEVICE, torch.float16, enabled=DEVICE == "cuda")


class Model(nn.Module):
    """One bidirectional encoder layer and two decoder layers, as in the paper."""

    def __init__(self, size: int, vocabulary: int, dropout: float) -> None:
        super().__init__()
        self.source, self.target = (nn.Embedding(vocabulary, size) for _ in range(2))
        self.encoder = nn.LSTM(size, size // 2, bidirectional=True, batch_first=True)
        self.cells = nn.ModuleList([nn.LSTMCell(2 * size, size), nn.LSTMCell(size, size)])
        self.keys, self.values, self.combine = (nn.Linear(size, size, False) for _ in range(3))
        self.output, self.dropout = nn.Linear(size, vocabulary), nn.Dropout(dropout)

    def take_weights(self, ours: dict[str, np.ndarray], key_scale: float) -> None:
        size = self.keys.in_features
        weights = {name: torch.zeros_like(x) for name, x in self.state_dict().items()}
        found = {"output.bias": ours["output/bias"]}
        for name in ("keys", "values", "combine", "output"):
            found[f"{name}.weight"] = ours[f"{name}/kernel"].T * (
                key_scale if name == "keys" else 1
            )
        for side in ("source", "target"):
            found[f"{side}.weight"] = ours[f"embeddings/{side}"]
        kernels, biases = (
            np.split(ours[f"encoder_inputs/0/{x}"], 2, -1) for x in ("kernel", "bias")
        )
        for index, (way, suffix) in enumerate([("forward", ""), ("backward", "_reverse")]):
            found[f"encoder.weight_ih_l0{suffix}"] = kernels[index].T
            found[f"encoder.bias_ih_l0{suffix}"] = biases[index]
            found[f"encoder.weight_hh_l0{suffix}"] = ours[f"encoder/0/{way}/kernel"].T
        first, second = ours["decoder/0/kernel"], ours["decoder/1/kernel"]
        found |= {
            "cells.0.weight_ih": np.concatenate([ours["decoder_input/kernel"], first[:size]]).T,
            "cells.0.weight_hh": first[size:].T,
            "cells.0.bias_ih": ours["decoder_input/bias"],
            "cells.1.weight_ih": second[:size].T,
            "cells.1.weight_hh": second[size:].T,
            "cells.1.bias_ih": ours["decoder/1/bias"],
        }
        self.load_state_dict(weights | {name: torch.tensor(x) for name, x in found.items()})

    def encode(self, source: np.ndarray) -> tuple[list[Tensor], list[Tensor]]:
        """The memory (keys, values, padding), and the first state: two cells and the feed."""
        lengths = (source != PAD).sum(-1) - 1
        ids = torch.as_tensor(source[:, : lengths.max()], device=DEVICE)
        packed = nn.utils.rnn.pack_padded_sequence(
            self.dropout(self.source(ids)), lengths, batch_first=True, enforce_sorted=False
        )
        outputs, final = self.encoder(packed)
        outputs, _ = nn.utils.rnn.pad_packed_sequence(outputs, batch_first=True)
        hidden, cell = (torch.cat(tuple(x), -1) for x in final)
        memory = [self.keys(outputs), self.values(outputs), (ids <= EOS)[:, None]]
        return memory, [hidden, cell, hidden, cell, torch.zeros_like(hidden)]

    def step(self, memory: list[Tensor], state: list[Tensor], embedded: Tensor) -> list[Tensor]:
        """A sentence's beams are consecutive rows, and share its memory."""
        keys, values, padding = memory
        first = self.cells[0](torch.cat([embedded, state[4]], -1), (state[0], state[1]))
        second = self.cells[1](self.dropout(first[0]), (state[2], state[3]))
        scores = second[0].view(len(keys), -1, keys.shape[-1]) @ keys.mT
        context = scores.masked_fill(padding, -1e4).softmax(-1) @ values
        feed = torch.tanh(context.flatten(0, 1) + self.combine(second[0]))
        return [*first, *second, self.dropout(feed)]


class Trainer:
    def __init__(self, model: Model) -> None:
        self._model = model.to(DEVICE).train()
        self._optimizer = torch.optim.Adam(model.parameters(), 1e-3, fused=True)
        self._scaler = torch.amp.GradScaler(DEVICE, enabled=DEVICE == "cuda")

    def __call__(self, batches: list[Batch]) -> float:
        model, scaler = self._model, self._scaler
        for batch in batches:
            longest = (batch.target != PAD).sum(-1).max()
            target = torch.as_tensor(batch.target[:, :longest], device=DEVICE).long()
            with _mixed_precision():
                memory, state = model.encode(batch.source)
                previous = nn.functional.pad(target[:, :-1], (1, 0), value=BOS)
                feeds = []
                for embedded in model.dropout(model.target(previous)).unbind(1):
                    state = model.step(memory, state, embedded)
                    feeds.append(state[4])
                logits = model.output(torch.stack(feeds, 1)).flatten(0, 1)
                loss = nn.functional.cross_entropy(logits, target.flatten(), ignore_index=PAD)
            self._optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.unscale_(self._optimizer)
            nn.utils.clip_grad_norm_(model.parameters(), 5.0)
            scaler.step(self._optimizer)
            scaler.update()
        return loss.item()


@torch.inference_mode()
def translate(model: Model, sources: Sentences, batch_size: int, width: int) -> list[list[int]]:
    order, found = np.argsort(sources.lengths), {}
    for start in range(0, len(order), batch_size):
        rows = order[start : start + batch_size]
        with _mixed_precision():
            tokens = _beam_search(model, sources[rows], width).tolist()
        found |= {
            row: ids[: ids.index(PAD)] for row, ids in zip(rows.tolist(), tokens, strict=True)
        }
    return [found[row] for row in range(len(order))]


def _beam_search(model: Model, sources: Sentences, width: int) -> Tensor:
    """With no length penalty. A sentence leaves the batch once no live beam can win."""
    count, limits = len(sources), length_limit(sources.lengths)
    memory, state = model.encode(sources.pad(count, sources.lengths.max() + 1))
    state = [x.repeat_interleave(width, 0) for x in state]
    with torch.device(DEVICE):
        best, best_scores = torch.zeros(count, limits.max() + 1).long(), torch.full([count], -1e9)
        alive, limits = torch.arange(count), torch.tensor(limits)
        history, scores = torch.full([count, width, 1], BOS), torch.full([count, width], -1e9)
    scores[:, 0] = 0
    for length in range(best.shape[1]):
        state = model.step(memory, state, model.target(history[..., -1].flatten()))
        totals = model.output(state[4]).float().log_softmax(-1).view(*scores.shape, -1)
        totals += scores[..., None]
        ended, beam = totals[..., EOS].max(-1)
        totals[..., : TAG + 1] = -1e9
        scores, chosen = totals.flatten(1).topk(width)
        rows, at_limit = torch.arange(len(alive), device=DEVICE), limits[alive] == length
        wins = (ended > best_scores[alive]) & ((ended >= scores[:, -1]) | at_limit) & (length > 0)
        best_scores[alive] = ended.where(wins, best_scores[alive])
        best[alive, :length] = history[rows, beam, 1:].where(wins[:, None], best[alive, :length])
        (going,) = ((scores[:, 0] > best_scores[alive]) & ~at_limit).nonzero(as_tuple=True)
        if not len(going):
            break
        parents, tokens = chosen[going] // totals.shape[-1], chosen[going] % totals.shape[-1]
        history = torch.cat([history[going[:, None], parents], tokens[..., None]], -1)
        state = [x[(going[:, None] * width + parents).flatten()] for x in state]
        if len(going) < len(alive):
            memory, alive = [x[going] for x in memory], alive[going]
        scores = scores[going]
    return best
