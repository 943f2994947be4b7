"""Our LSTM in PyTorch, with cuDNN's LSTM in the encoder. Input feeding rules it out after that."""

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.copying.pytorch_device import product_type, to_device
from benchmarks.copying.task import Task
from jaxnmt.batch import BOS, EOS, PAD, Batch

ALIGNMENT = 64  # The output layer is padded to a multiple of this, for the card's fast products.
NEVER = -1e4  # A score that float16 can hold, and that gets no probability.


class LSTM(nn.Module):
    """One bidirectional encoder layer and two decoder layers, as in the paper."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        size, vocabulary = task.model.hidden_size, task.vocabulary
        # Not every release of PyTorch has cuDNN's LSTM and the fused cell in bfloat16.
        self.dtype = product_type(prefer_bfloat16=False)
        self.source, self.target = (nn.Embedding(vocabulary, size) for _ in range(2))
        self.encoder = nn.LSTM(size, size // 2, bidirectional=True, batch_first=True)
        self.cells = nn.ModuleList([nn.LSTMCell(2 * size, size), nn.LSTMCell(size, size)])
        self.keys, self.values, self.combine = (nn.Linear(size, size, False) for _ in range(3))
        self.output = nn.Linear(size, vocabulary + -vocabulary % ALIGNMENT)
        nn.init.constant_(self.output.bias[vocabulary:], NEVER)
        self.dropout = nn.Dropout(task.model.dropout)

    def take_weights(self, ours: dict[str, np.ndarray]) -> None:
        """Loads the arrays of our model."""
        size = self.keys.in_features
        weights = {name: torch.zeros_like(x) for name, x in self.state_dict().items()}
        spare = (0, self.output.out_features - len(ours["output/bias"]))
        found = {
            "output.weight": np.pad(ours["output/kernel"].T, (spare, (0, 0))),
            "output.bias": np.pad(ours["output/bias"], spare, constant_values=NEVER),
        }
        for name in ("keys", "values", "combine"):
            found[f"{name}.weight"] = ours[f"{name}/kernel"].T
        found["keys.weight"] = found["keys.weight"] * ours.get("score_scale", size**-0.5)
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

    def loss(self, batch: Batch) -> Tensor:
        """Returns the mean loss of a token. Columns that hold only padding are left out."""
        target = to_device(batch.target[:, : (batch.target != PAD).sum(-1).max()])
        memory, state = self.encode(batch.source)
        previous, feeds = nn.functional.pad(target[:, :-1], (1, 0), value=BOS), []
        for embedded in self.dropout(self.target(previous)).unbind(1):
            state = self._step(memory, state, embedded)
            feeds.append(state[4])
        logits = self.output(torch.stack(feeds, 1)).flatten(0, 1)
        return nn.functional.cross_entropy(logits, target.flatten(), ignore_index=PAD)

    def prepare_search(self, source: np.ndarray, width: int) -> None:
        """Turns dropout off, and stores the decoder's weights in the type of their products."""
        self.eval()
        for module in (self.target, self.cells, self.keys, self.values, self.combine, self.output):
            module.to(self.dtype)

    def encode(self, source: np.ndarray) -> tuple[list[Tensor], list[Tensor]]:
        """Returns the memory (keys, values, padding) and the first state (two cells, the feed)."""
        lengths = (source != PAD).sum(-1) - 1
        ids = to_device(source[:, : lengths.max()])
        packed = nn.utils.rnn.pack_padded_sequence(
            self.dropout(self.source(ids)), lengths, batch_first=True, enforce_sorted=False
        )
        outputs, final = self.encoder(packed)
        outputs, _ = nn.utils.rnn.pad_packed_sequence(outputs, batch_first=True)
        hidden, cell = (torch.cat(tuple(x), -1) for x in final)
        memory = [self.keys(outputs), self.values(outputs), (ids <= EOS)[:, None]]
        return memory, [hidden, cell, hidden, cell, torch.zeros_like(hidden)]

    def decode(
        self, memory: list[Tensor], state: list[Tensor], parents: Tensor, tokens: Tensor
    ) -> tuple[Tensor, list[Tensor]]:
        """Returns each beam's logits, and the next state."""
        state = self._step(memory, [x[parents] for x in state], self.target(tokens.flatten()))
        return self.output(state[4]), state

    def _step(self, memory: list[Tensor], state: list[Tensor], embedded: Tensor) -> list[Tensor]:
        """A sentence's beams are consecutive rows, and share its memory."""
        keys, values, padding = memory
        first = self.cells[0](torch.cat([embedded, state[4]], -1), (state[0], state[1]))
        second = self.cells[1](self.dropout(first[0]), (state[2], state[3]))
        scores = second[0].view(len(keys), -1, keys.shape[-1]) @ keys.mT
        context = scores.masked_fill(padding, NEVER).softmax(-1) @ values
        feed = torch.tanh(context.flatten(0, 1) + self.combine(second[0]))
        return [*first, *second, self.dropout(feed)]
