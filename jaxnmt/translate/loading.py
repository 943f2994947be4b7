"""From model folders to a searcher, with the shortlist that its settings ask for."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from jaxnmt.config.sections import SearchConfig
from jaxnmt.model_store import ModelFolder
from jaxnmt.tokenize.dictionary import DICTIONARY, Dictionary
from jaxnmt.tokenize.units import RESERVED

if TYPE_CHECKING:
    from jaxnmt.models.shortlist import Shortlist
    from jaxnmt.search.searcher import Searcher

# `fast` scores the first eighth of the vocabulary, or at least this many ids, and few candidates.
FAST_SHARE, FAST_FEWEST, FAST_CANDIDATES = 8, 768, 4


def load_searcher(folders: Sequence[ModelFolder], config: SearchConfig) -> "Searcher":
    """Loads the folders' models, and returns a searcher for the one or for their ensemble."""
    from jaxnmt.search.searcher import Searcher

    first = folders[0]
    return Searcher.for_models(
        [folder.load_model() for folder in folders],
        config,
        has_unknown=first.segmenter(first.settings.target).load().has_unknown,
        shortlist=_shortlist(first, config),
    )


def _shortlist(folder: ModelFolder, config: SearchConfig) -> "Shortlist | None":
    from jaxnmt.models.protocol import BLOCK
    from jaxnmt.models.shortlist import Shortlist

    source, target = (folder.segmenter(each).load().vocabulary for each in folder.languages)
    if config.shortlist:
        frequent, candidates = len(RESERVED) + config.shortlist, config.candidates
    elif config.fast and (folder.path / DICTIONARY).exists():
        frequent = max(len(target) // FAST_SHARE // BLOCK * BLOCK, FAST_FEWEST)
        candidates = FAST_CANDIDATES
    else:
        return None
    if frequent >= len(target):
        return None
    dictionary = Dictionary.read(folder.path / DICTIONARY)
    return Shortlist(frequent, dictionary.table(source, target, candidates))
