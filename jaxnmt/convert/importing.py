"""From a published model to a model folder."""

import dataclasses
import logging
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from jaxnmt.config.resolve import ResolvedModel
from jaxnmt.config.sections import SearchConfig, language_code
from jaxnmt.convert.checkpoint import Checkpoint
from jaxnmt.convert.network import embedding_weights, layer_weights, shape_of
from jaxnmt.convert.prompts import Prompt, PromptOptions, choose_prompt
from jaxnmt.convert.repository import Repository
from jaxnmt.convert.tokenizers import HubTokenizer, read_tokenizers
from jaxnmt.errors import UserError
from jaxnmt.model_store import ModelFolder, ModelSettings
from jaxnmt.rules.conventions import conventions_of
from jaxnmt.storage.mirror import Location, Mirror
from jaxnmt.tokenize.languages import base_language
from jaxnmt.tokenize.segmenter import segmenter_files
from jaxnmt.translate.translator import Translator

log = logging.getLogger(__name__)


def import_model(
    place: Location,
    languages: tuple[str, str],
    out: Path,
    mirror: Mirror,
    revision: str | None,
    options: PromptOptions,
) -> ModelFolder:
    """Saves one direction of the model in a folder, or of that name on the hub, and returns it."""
    languages = language_code(languages[0], "--source"), language_code(languages[1], "--target")
    if languages[0] == languages[1]:
        raise UserError(f"--source and --target are both {languages[0]}. Name two languages.")
    if out.is_file() or mirror.names_in(out):
        raise UserError(f"{out} is not empty. Use a new folder for --out.")
    repository = Repository.open(mirror.fetch(place) if "://" in str(place) else place, revision)
    try:
        shape, tokenizers, weights = _convert(repository, languages, options)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        # The files are a stranger's, and any key of theirs may be missing or of another kind.
        cause = f"its files lack {error}" if isinstance(error, KeyError) else error
        raise UserError(f"{repository.name} cannot be imported: {cause}.") from error
    origin = repository.origin
    settings = ModelSettings(
        source=languages[0],
        target=languages[1],
        source_tokenizer="none",
        target_tokenizer="none",
        reversible=True,
        standard_codes=True,
        model=shape,
        search=SearchConfig(),
        origin=origin,
    )
    folder = ModelFolder(out, settings)
    with tempfile.TemporaryDirectory(prefix="jaxnmt-") as scratch:
        for language, tokenizer in zip(languages, tokenizers, strict=True):
            codes, vocabulary = segmenter_files(Path(scratch), language)
            tokenizer.splitter.write(codes)
            tokenizer.vocabulary.write(vocabulary)
        folder.save(Path(scratch), weights, [])
    log.info("Imported %s. Its licence is %s.", origin.name, origin.licence or "not stated")
    return folder


def _convert(
    repository: Repository, languages: tuple[str, str], options: PromptOptions
) -> tuple[ResolvedModel, tuple[HubTokenizer, HubTokenizer], dict[str, np.ndarray]]:
    """Returns the shape, the tokenisers and the weights, which are the last to be downloaded."""
    from jaxnmt.models.architectures import model_shape, with_arrays

    config, family = repository.config, repository.family
    shape, tokenizers = shape_of(family, config), read_tokenizers(repository)
    prompt = choose_prompt(repository, tokenizers[0], languages, options)
    checkpoint = Checkpoint(repository)
    weights = embedding_weights(checkpoint, config, tokenizers, prompt)
    weights |= layer_weights(checkpoint, shape)
    shape = _completed(shape, prompt, weights)
    with_arrays(
        model_shape(shape, (len(tokenizers[0].vocabulary), len(tokenizers[1].vocabulary))), weights
    )
    return shape, tokenizers, weights


def _completed(
    shape: ResolvedModel, prompt: Prompt, weights: Mapping[str, object]
) -> ResolvedModel:
    """Returns the shape with its prompt, and with the tables that the weights turn out to have."""
    assert shape.layout
    is_separate = "output/kernel" in weights
    layout = dataclasses.replace(shape.layout, **prompt._asdict(), separate_output=is_separate)
    is_shared = "embeddings/source" not in weights
    return dataclasses.replace(
        shape, layout=layout, tie_embeddings="all" if is_shared else "target"
    )


def show_a_translation(folder: ModelFolder) -> None:
    """Translates a line and logs it, so that a model which writes nonsense is seen at once."""
    source = folder.languages[0]
    # CLDR has no sentences, but it has a date in every language.
    is_english = base_language(source) == "en"
    line = "The house is small." if is_english else conventions_of(source).sample_date
    (text,) = Translator.load(folder.path, method="greedy", batch_size=1).translate([line])
    log.info("It translates %r as %.200r.", line, text)
