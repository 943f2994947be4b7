"""What a run has done so far, and the learning rate and the stop that follow from it."""

import dataclasses
import math
from typing import Any

from jaxnmt.config.resolve import ResolvedTraining
from jaxnmt.data.mixture import Position


@dataclasses.dataclass(frozen=True)
class Validation:
    """`loss` is the mean over the steps since the validation before. A starting model has none.

    There is no `dev_loss` if `training.min_loss_gain` makes training ignore it. A two-way network
    has a `reverse_bleu`, and the mean of its directions' dev losses.
    """

    step: int
    bleu: float
    loss: float | None
    dev_loss: float | None = None
    reverse_bleu: float | None = None

    @property
    def score(self) -> float:
        """The BLEU by which training is judged: the mean over its directions."""
        return self.bleu if self.reverse_bleu is None else (self.bleu + self.reverse_bleu) / 2


@dataclasses.dataclass
class History:
    """`position` is the feed's. Where it is None, it follows from the step."""

    step: int = 0
    validations: list[Validation] = dataclasses.field(default_factory=list)
    loss_sum: float = 0.0
    tokens: int = 0
    seconds: float = 0.0
    position: Position | None = None

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "History":
        """Returns the history that a checkpoint or a manifest holds."""
        validations = [Validation(**each) for each in stored["validations"]]
        position = stored.get("position") and Position(**stored["position"])
        return cls(**{**stored, "validations": validations, "position": position})

    def reversed(self) -> "History":
        """Returns a two-way network's history, as its other direction has it."""
        swapped = [
            dataclasses.replace(x, bleu=x.reverse_bleu or 0.0, reverse_bleu=x.bleu)
            for x in self.validations
        ]
        return dataclasses.replace(self, validations=swapped)

    def record(
        self, bleu: float, dev_loss: float | None = None, reverse_bleu: float | None = None
    ) -> None:
        """Adds a validation at the present step."""
        since = self.step - (self.validations[-1].step if self.validations else 0)
        loss = self.loss_sum / since if since else None
        self.validations.append(Validation(self.step, bleu, loss, dev_loss, reverse_bleu))
        self.loss_sum = 0.0

    @property
    def best(self) -> Validation:
        """The first to reach the highest score; or the latest, while nothing has scored."""
        best = max(self.validations, key=lambda each: each.score)
        return best if best.score else self.validations[-1]

    def has_converged(self, config: ResolvedTraining) -> bool:
        """Returns whether the last `patience` validations all brought no improvement.

        A validation off the schedule, at the end of a shorter run, does not count. A longer run
        would lack it.
        """
        is_off_schedule = self.validations and self.validations[-1].step % config.validate_every
        unimproved = self._no_improvement(config)[: -1 if is_off_schedule else None]
        return 0 < config.patience <= sum(unimproved[-config.patience :])

    def is_over(self, config: ResolvedTraining) -> bool:
        """Returns whether training should stop."""
        return self.step >= config.steps or self.has_converged(config)

    def soonest_end(self, config: ResolvedTraining) -> int:
        """Returns the step at which training stops, unless dev improves before it."""
        judged = zip(self.validations, self._no_improvement(config), strict=True)
        gained = max((x.step for x, failed in judged if not failed), default=config.validate_every)
        stop = max(gained, config.warmup_steps) + config.patience * config.validate_every
        return min(stop, config.steps) if config.patience else config.steps

    def learning_rate(self, config: ResolvedTraining) -> float:
        """Returns the next step's rate. It halves on a schedule, or else when dev plateaus."""
        step = self.step + 1
        if config.decay_every:
            halvings = max(
                0, (step - (config.decay_from or config.decay_every)) // config.decay_every + 1
            )
        else:
            halvings = sum(self._no_improvement(config)) * config.decay_on_plateau
        return config.learning_rate * min(1, step / (config.warmup_steps or 1)) * 0.5**halvings

    def _no_improvement(self, config: ResolvedTraining) -> list[bool]:
        """Returns whether each validation gained too little in BLEU and loss, after the warm-up.

        BLEU alone moves by chance more than slow training raises it, and the loss alone may turn
        upwards while BLEU still gains. Each is held against its last gain that counted, so that
        small gains add up.
        """
        unimproved, bleu, loss = [], -math.inf, math.inf
        for each in self.validations:
            gains = False
            if each.score > bleu + config.min_bleu_gain:
                gains, bleu = True, each.score
            if each.dev_loss and 1 - each.dev_loss / loss > config.min_loss_gain:
                gains, loss = True, each.dev_loss
            unimproved.append(not gains and each.step > config.warmup_steps)
        return unimproved
