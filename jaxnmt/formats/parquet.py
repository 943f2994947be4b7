"""Sentence pairs from a Parquet file, through pyarrow."""

from collections.abc import Iterator

from jaxnmt.errors import UserError
from jaxnmt.formats.base import Format
from jaxnmt.formats.json_records import texts_of
from jaxnmt.formats.keyed import KeyedFile, Texts

_BATCH_ROWS, _BUFFER_BYTES = 4096, 2**20


class Parquet(KeyedFile):
    """Its keys are its columns of text, and those inside Hugging Face's `translation`."""

    def records(self) -> Iterator[Texts]:
        """Yields each row's number, from 1, and its texts."""
        import pyarrow
        from pyarrow import parquet

        try:
            # Opened here, since pyarrow would take some names for addresses.
            with self.path.open("rb") as stream:
                file = parquet.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
                names = [x.path for x in file.schema if x.logical_type.type == "STRING"]
                batches = file.iter_batches(_BATCH_ROWS, columns=names, use_threads=False)
                rows = (row for batch in batches for row in batch.to_pylist())
                yield from enumerate(map(texts_of, rows), 1)
        except (pyarrow.ArrowException, OSError, ValueError) as error:
            raise UserError(
                f"{self.path} cannot be read as Parquet: {str(error).strip().rstrip('.')}. Give a "
                "whole file, with no compression round it."
            ) from None


FORMAT = Format("Parquet", (".parquet",), Parquet)
