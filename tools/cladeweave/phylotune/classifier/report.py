"""What a training run reports. This module needs no PyTorch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self


@dataclass
class TrainingHistory:
    """The course of one stage of training.

    Attributes:
        learning_rate_factors: Each epoch's learning rate, as a fraction of the initial rate.
        training_losses: Each epoch's mean loss over its batches.
        validation_losses: The loss on held-out sequences before the first epoch, and then after each epoch.
    """

    learning_rate_factors: list[float] = field(default_factory=list)
    training_losses: list[float] = field(default_factory=list)
    validation_losses: list[float] = field(default_factory=list)

    @property
    def epoch_count(self) -> int:
        """The number of finished epochs."""
        return len(self.training_losses)

    @property
    def best_epoch(self) -> int:
        """The number of epochs after which the validation loss was lowest."""
        return self.validation_losses.index(min(self.validation_losses))

    def serialise(self) -> dict[str, list[float]]:
        """Return the history with the keys that `training.json` and checkpoints use."""
        return {
            "rates": self.learning_rate_factors,
            "losses": self.training_losses,
            "validation": self.validation_losses,
        }

    @classmethod
    def deserialise(cls, document: Mapping[str, list[float]]) -> Self:
        """Return the history that `serialise` turned into `document`."""
        return cls(
            learning_rate_factors=document["rates"],
            training_losses=document["losses"],
            validation_losses=document["validation"],
        )


@dataclass(frozen=True)
class TrainingReport:
    """How a neural classifier was trained.

    Attributes:
        method: "two steps" if the encoder was fine-tuned after the probes were trained, "frozen" if it was not, or
            "svm" if the training set was so small that support-vector machines replaced the probes.
        sequence_count: The number of training sequences.
        thresholds: The novelty threshold of each learned rank, by the rank's name.
        histories: The history of each stage that ran: "probes", "everything" (fine-tuning) and "probes again".
        calibration_score: The unit score on the held-out sequences that set the thresholds, or None if none of them
            has a taxon at the lowest rank. It is optimistic; `evaluate_classifiers` gives an independent score.
    """

    method: str
    sequence_count: int
    thresholds: dict[str, float]
    histories: dict[str, TrainingHistory] = field(repr=False)
    calibration_score: float | None
