"""Each architecture's sizes, the training that suits them, and what each `effort` changes."""

from typing import Literal, NamedTuple

LARGE_CORPUS_PAIRS = 200_000
USUAL_BATCH_SIZE = 128


class Preset(NamedTuple):
    """A model's sizes, and the training settings that suit them.

    `learning_rate` is Adam's, and is lowered in proportion for a wider model. `batch_size`
    is the number of sentences for which that rate was chosen.
    """

    model: dict[str, int]
    learning_rate: float
    warmup_steps: int = 0
    weight_decay: float = 0.0
    batch_size: int = USUAL_BATCH_SIZE

    def rate_for(self, hidden_size: int) -> float:
        """Returns Adam's rate for a model of this width."""
        usual = self.model["hidden_size"]
        return round(self.learning_rate * usual / max(hidden_size, usual), 5)


def _transformer(layers: int, size: int, heads: int, inner: int) -> dict[str, int]:
    return {"layers": layers, "hidden_size": size, "heads": heads, "feed_forward_size": inner}


_RECURRENT = {
    "tiny": Preset({"layers": 1, "hidden_size": 256}, 0.003),
    "base": Preset({"layers": 2, "hidden_size": 512}, 0.0015),
    "big": Preset({"layers": 4, "hidden_size": 1024}, 0.00075),
}
PRESETS = {
    "luong_lstm": _RECURRENT | {"tiny": _RECURRENT["tiny"]._replace(weight_decay=0.2)},
    "bahdanau_gru": _RECURRENT,
    "transformer": {
        "tiny": Preset(_transformer(3, 256, 4, 512), 0.002, 400),
        "base": Preset(_transformer(6, 512, 8, 2048), 0.0007, 4000, batch_size=1024),
        "big": Preset(_transformer(6, 1024, 16, 4096), 0.0003, 4000, batch_size=1024),
    },
}

# The values of those keys that the config leaves unset. The `model` keys are for a new, small LSTM.
EFFORTS: dict[str, dict[str, dict[str, object]]] = {
    "quick": {"training": {"patience": 2}, "backtranslation": {"method": "greedy"}},
    "normal": {},
    "best": {"model": {"hidden_size": 512, "dropout": 0.3}, "backtranslation": {"rounds": 2}},
}


def preset_name(pairs: int) -> Literal["tiny", "base"]:
    """Returns the preset for a corpus of so many real pairs."""
    return "base" if pairs >= LARGE_CORPUS_PAIRS else "tiny"
