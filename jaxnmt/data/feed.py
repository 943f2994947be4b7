"""The tf.data pipeline from shards of units to ids. Nothing else imports TensorFlow."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import tensorflow as tf
import tensorflow_text

from jaxnmt.batch import UNK, Sentences
from jaxnmt.errors import UserError
from jaxnmt.tokenize.units import Vocabulary

# The accelerators' memory is JAX's. A caller who has started TensorFlow has chosen for themselves.
with contextlib.suppress(RuntimeError):
    tf.config.set_visible_devices([], "GPU")
    tf.config.set_visible_devices([], "TPU")


class ShardReader:
    """Reads pairs of shard files ahead of their use, and gives each side as ids."""

    def __init__(self, vocabularies: Sequence[Vocabulary]) -> None:
        self._tables = [_lookup_table(vocabulary) for vocabulary in vocabularies]
        self._tokenizer = tensorflow_text.WhitespaceTokenizer()
        signature = [tf.TensorSpec([2], tf.string)]
        self._read = tf.function(self._read_pair, input_signature=signature, autograph=False)

    def __call__(self, paths: Sequence[Sequence[Path]]) -> Iterator[tuple[Sentences, Sentences]]:
        names = [[bytes(path.resolve()) for path in pair] for pair in paths]
        dataset = tf.data.Dataset.from_tensor_slices(names).map(self._read, num_parallel_calls=2)
        try:
            for source, target in dataset.prefetch(2).as_numpy_iterator():
                yield Sentences.from_flat(*source), Sentences.from_flat(*target)
        except tf.errors.NotFoundError:
            folder = paths[0][0].parent
            raise UserError(
                f"{folder} lacks a shard. Delete {folder.parent} to remake it."
            ) from None

    def _read_pair(self, paths: tf.Tensor) -> tuple[tuple[tf.Tensor, tf.Tensor], ...]:
        sides = []
        for side, table in enumerate(self._tables):
            lines = tf.strings.split(tf.io.read_file(paths[side]), "\n")[:-1]
            units = self._tokenizer.tokenize(lines)  # A whole shard at once: lines alone are slow.
            sides.append((table.lookup(units.flat_values), units.row_lengths()))
        return tuple(sides)


def _lookup_table(vocabulary: Vocabulary) -> tf.lookup.StaticHashTable:
    entries = tf.lookup.KeyValueTensorInitializer(vocabulary.units, tf.range(len(vocabulary)))
    return tf.lookup.StaticHashTable(entries, UNK)
