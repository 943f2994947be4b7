"""The second direction of a network that was trained both ways, and when to train so."""

import dataclasses
from itertools import islice

from jaxnmt.config.sections import Config
from jaxnmt.corpus.entries import Corpus
from jaxnmt.data.mixture import Mixture
from jaxnmt.errors import UserError
from jaxnmt.experiment.run_folder import REVERSE_OF
from jaxnmt.experiment.steps.training import Training
from jaxnmt.model_store import ModelFolder
from jaxnmt.runtime.hosts import Hosts
from jaxnmt.storage.manifests import Json
from jaxnmt.training.settings import Settings

# Sharing gained on 2,000 and 5,000 pairs, and nothing on 11,600.
MOST_TWO_WAY_PAIRS = 10_000


def suits_two_way(config: Config, train: Corpus) -> bool:
    """Returns whether one network should learn both baselines: the config's word, or a default."""
    has_others = config.training.init_from or config.backtranslation.baselines
    is_possible = config.model.tie_embeddings == "target" and not has_others
    if config.two_way and not is_possible:
        raise UserError(
            "two_way trains both baselines afresh, with model.tie_embeddings: target. Unset it, or "
            "unset that key, training.init_from and backtranslation.baselines."
        )
    if config.two_way is not None:
        return config.two_way
    is_lstm = config.model.architecture == "luong_lstm"
    return is_possible and is_lstm and not any(islice(train, MOST_TWO_WAY_PAIRS, None))


@dataclasses.dataclass(eq=False, kw_only=True)
class Reversal(Training):
    """Cuts the other direction's models out of those of the system `forward`. It trains nothing."""

    forward: Training

    def __post_init__(self) -> None:
        super().__post_init__()
        self.needs.append(self.forward)
        self.batch.systems.remove(self)

    @property
    def stored(self) -> Settings:
        """The settings that the network was begun with."""
        return self.forward.stored

    def _stored_mixture(self) -> Mixture:
        return self.forward.result.mixture

    def recipe(self) -> Json:
        model, last, _, history, _ = self.forward.result
        steps = [history.step, *(path.name for path in last)]
        return {"two_way": True, REVERSE_OF: model.digest(), "steps": steps}

    def make(self, hosts: Hosts) -> Json:
        from jaxnmt.training.two_way import reversed_weights

        trained, saved = self.forward.result, self._models(self._extras)
        copies = {saved.best.path: trained.model.path}
        copies |= {saved.folder / path.name: path for path in trained.last}
        for copy, original in copies.items():
            weights = reversed_weights(ModelFolder.open(original).read_weights())
            ModelFolder(copy, saved.best.settings).save(saved.segmenters, weights, saved.extras)
        return {"history": dataclasses.asdict(trained.history.reversed())}
