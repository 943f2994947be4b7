"""Models by name, and their weights as named arrays."""

from collections.abc import Callable, Mapping
from typing import Any

import jax

from jaxnmt.config.resolve import ResolvedModel
from jaxnmt.models.bahdanau import BahdanauGRU
from jaxnmt.models.imported import ImportedTransformer
from jaxnmt.models.luong import LuongLSTM
from jaxnmt.models.protocol import Model
from jaxnmt.models.transformer import Transformer

ARCHITECTURES: dict[str, Callable[[ResolvedModel, tuple[int, int], int | None], Model]] = {
    "luong_lstm": LuongLSTM,
    "bahdanau_gru": BahdanauGRU,
    "transformer": Transformer,
}


def build_model(config: ResolvedModel, sizes: tuple[int, int], seed: int | None = 0) -> Model:
    """Returns a model with initial weights, or zeros with no seed.

    `sizes` are those of the source and target vocabularies.
    """
    kind = ImportedTransformer if config.is_imported else ARCHITECTURES[config.architecture]
    return kind(config, sizes, seed)


def model_shape(config: ResolvedModel, sizes: tuple[int, int]) -> Model:
    """Returns a model with shapes in place of weights, to be filled by `with_arrays`."""
    return jax.eval_shape(lambda: build_model(config, sizes, None))


def named_arrays(tree: Any) -> dict[str, Any]:
    """Returns a tree's leaves under the names that stored files use, as `decoder/0/kernel`."""
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def with_arrays(tree: Any, arrays: Mapping[str, Any]) -> Any:
    """Returns the tree with these leaves. Raises ValueError unless they fit it exactly."""
    shapes = {name: leaf.shape for name, leaf in named_arrays(tree).items()}
    if shapes != {name: array.shape for name, array in arrays.items()}:
        raise ValueError("its arrays do not fit the model's settings and vocabularies")
    return jax.tree.map_with_path(lambda path, _: arrays[_name(path)], tree)


def _name(path: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/").removesuffix("/value")
