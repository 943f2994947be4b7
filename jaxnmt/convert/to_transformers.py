"""An imported model, perhaps fine-tuned, as transformers would save it."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy

from jaxnmt.config.resolve import ResolvedModel
from jaxnmt.config.sections import MAX_UNITS
from jaxnmt.convert.exported_tokens import Tokens, imported_tokens, write_json, write_tokenizer
from jaxnmt.convert.network import config_of, published_layer_weights
from jaxnmt.model_store import ModelFolder
from jaxnmt.storage.manifests import Json


def write(folder: ModelFolder, out: Path) -> None:
    """Writes the config, the weights, the search settings and the tokeniser."""
    shape, weights = folder.settings.shape, folder.read_network()
    tokens, config = imported_tokens(folder, weights), config_of(shape)
    ids = {x: place for place, x in enumerate(tokens.targets)}
    special = {"pad_token_id": ids["<pad>"], "eos_token_id": ids["</s>"], "bos_token_id": None}
    special |= {"decoder_start_token_id": ids[tokens.start]}
    tables, tying = _tables(shape, tokens, config["model_type"])
    arrays = published_layer_weights(weights, shape) | tables
    stem = "" if config["model_type"] == "t5" else "model."
    safetensors.numpy.save_file(
        {
            name if name.startswith(("lm_head", "final")) else stem + name: np.ascontiguousarray(x)
            for name, x in arrays.items()
        },
        out / "model.safetensors",
        {"format": "pt"},
    )
    write_json(out / "config.json", config | tying | special | {"vocab_size": len(ids)})
    generation = _generation(folder, tokens, ids)
    if "final_logits_bias" not in tables:  # The others have no place for a bias but in the search.
        biases = enumerate(tokens.bias.tolist())
        generation["sequence_bias"] = [[[x], bias] for x, bias in biases if bias and x]
    write_json(out / "generation_config.json", special | generation)
    write_tokenizer(folder, tokens, out)


def _tables(shape: ResolvedModel, tokens: Tokens, kind: str) -> tuple[dict[str, np.ndarray], Json]:
    """Returns the arrays that have a row for each token, and the keys that say which are tied."""
    assert shape.layout
    is_shared, is_tied = (tokens.target_table is x for x in (tokens.source_table, tokens.output))
    tables, keys = {"shared.weight": tokens.target_table}, Json()
    output = tokens.output
    if kind == "t5":  # Version 4 of transformers scales the output if, and only if, it is tied.
        is_tied &= shape.layout.scaled_output
        output = output * shape.hidden_size**-0.5 if shape.layout.scaled_output else output
        keys["scale_decoder_outputs"] = is_tied
    if kind == "marian":
        tables = tables if is_shared else {}
        tables["final_logits_bias"] = tokens.bias[None]
        keys["share_encoder_decoder_embeddings"] = is_shared
    if not (is_shared and is_tied):
        tables["encoder.embed_tokens.weight"] = tokens.source_table
        tables["decoder.embed_tokens.weight"] = tokens.target_table
        tables["lm_head.weight"] = output
    return tables, keys | {"tie_word_embeddings": is_shared and is_tied}


def _generation(folder: ModelFolder, tokens: Tokens, ids: Mapping[str, int]) -> Json:
    search = folder.settings.search
    beam = {"num_beams": search.width, "length_penalty": search.length_penalty}
    return {
        **(beam if search.width > 1 else {}),
        "max_length": MAX_UNITS,
        "min_new_tokens": 2 if tokens.tag else 1,
        "forced_bos_token_id": ids[tokens.tag] if tokens.tag else None,
        "forced_eos_token_id": None,
        "suppress_tokens": [ids[x] for x in tokens.banned],
    }
