"""Writing a Transformer for another library."""

import importlib.util
import shutil
import tempfile
from pathlib import Path

from jaxnmt.convert import to_ctranslate2, to_transformers
from jaxnmt.errors import UserError
from jaxnmt.model_store import ModelFolder
from jaxnmt.storage.files import replacing

QUANTIZATIONS = {"ctranslate2": ("float32", "float16", "int8"), "transformers": ("float32",)}


def export_model(
    folder: ModelFolder, out: Path, quantization: str = "float32", format: str = "ctranslate2"
) -> None:
    """Writes the model's files in `out`. The weights come last, so a folder with them is whole."""
    shape = folder.settings.shape
    if format not in QUANTIZATIONS:
        raise UserError(f"--format is {format!r}; use {' or '.join(QUANTIZATIONS)}.")
    if quantization not in (allowed := QUANTIZATIONS[format]):
        raise UserError(f"--quantization is {quantization!r}; {format} takes {', '.join(allowed)}.")
    if shape.architecture != "transformer":
        raise UserError(f"{folder.path} is a {shape.architecture}. Only a transformer is exported.")
    if format == "transformers" and not shape.is_imported:
        raise UserError(
            f"{folder.path} does not come from an imported model, so transformers has no layout "
            "for it. Use --format ctranslate2."
        )
    if format == "ctranslate2" and not importlib.util.find_spec("ctranslate2"):
        raise UserError("Exporting needs CTranslate2. Install it: pip install ctranslate2")
    with tempfile.TemporaryDirectory(prefix="jaxnmt-") as scratch:
        if format == "transformers":
            to_transformers.write(folder, Path(scratch))
        else:
            to_ctranslate2.write(folder, Path(scratch), quantization)
        for file in sorted(Path(scratch).iterdir(), key=lambda file: file.stem == "model"):
            with replacing(out / file.name) as copy:
                shutil.copyfile(file, copy)
