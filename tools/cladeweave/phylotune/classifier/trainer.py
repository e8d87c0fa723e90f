"""The training loop, with a plateau schedule, early stopping, and checkpoints from which a killed run resumes."""

import json
import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor
from torch.optim.lr_scheduler import ReduceLROnPlateau

from cladeweave.errors import pluralise
from cladeweave.phylotune.classifier.report import TrainingHistory
from cladeweave.runtime.progress import track_progress

logger = logging.getLogger(__name__)

_LEARNING_RATE_DECAY = 0.3
_MAX_PLATEAU_COUNT = 3  # so training stops when two reductions of the learning rate have brought no improvement
_MAX_GRADIENT_NORM = 1.0
_ADAM_STATE_NAMES = ("step", "exp_avg", "exp_avg_sq")


class ParameterGroup(NamedTuple):
    """Tensors that share an initial learning rate."""

    parameters: list[Tensor]
    learning_rate: float


class Trainer:
    """Optimises parameters with AdamW.

    Args:
        groups: The parameters, with their initial learning rates.
        generate_losses: Takes an epoch's index, and yields the loss of each of its batches.
    """

    def __init__(self, groups: list[ParameterGroup], generate_losses: Callable[[int], Iterable[Tensor]]) -> None:
        self._groups = groups
        self._parameters = [parameter for group in groups for parameter in group.parameters]
        self._optimiser = torch.optim.AdamW([{"params": group.parameters} for group in groups], fused=True)
        self._generate_losses = generate_losses

    def run_epoch(self, epoch: int, learning_rate_factor: float) -> float:
        """Train for one epoch at a fraction of the initial learning rates, and return the mean loss."""
        for optimiser_group, group in zip(self._optimiser.param_groups, self._groups, strict=True):
            optimiser_group["lr"] = learning_rate_factor * group.learning_rate
        losses = []
        for loss in self._generate_losses(epoch):
            self._optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self._parameters, _MAX_GRADIENT_NORM)
            self._optimiser.step()
            losses.append(loss.item())
        return sum(losses) / len(losses)

    def fit(
        self,
        compute_validation_loss: Callable[[], float],
        *,
        max_epochs: int,
        plateau_epochs: int,
        label: str | None = None,
        checkpoint_path: Path | None = None,
    ) -> TrainingHistory:
        """Train until the validation loss stops improving, and restore the parameters of the best epoch.

        Args:
            compute_validation_loss: Returns the loss of the current parameters on held-out data.
            max_epochs: The maximum number of epochs.
            plateau_epochs: The number of epochs without improvement after which the learning rate is reduced.
            label: The label of the progress display, or None for no display.
            checkpoint_path: A file that is written after each epoch. If it exists, training resumes from it.
        """
        if checkpoint_path and checkpoint_path.exists():
            history, best_parameters = self._load_checkpoint(checkpoint_path)
            logger.info(f"Resuming after {pluralise(history.epoch_count, 'epoch')}.")
        else:
            history = TrainingHistory(validation_losses=[compute_validation_loss()])
            best_parameters = self._copy_parameters()
        scheduler = _create_scheduler(plateau_epochs, history)
        remaining_epochs = range(history.epoch_count, max_epochs)
        for epoch in track_progress(remaining_epochs, label, len(remaining_epochs)):
            if epoch - history.best_epoch >= _MAX_PLATEAU_COUNT * plateau_epochs:
                break
            learning_rate_factor = float(scheduler.get_last_lr()[0])
            history.learning_rate_factors.append(learning_rate_factor)
            history.training_losses.append(self.run_epoch(epoch, learning_rate_factor))
            history.validation_losses.append(compute_validation_loss())
            scheduler.step(history.validation_losses[-1])
            if history.best_epoch == history.epoch_count:
                best_parameters = self._copy_parameters()
            if checkpoint_path:
                self._save_checkpoint(checkpoint_path, history, best_parameters)
        self._set_parameters(best_parameters)
        return history

    def _copy_parameters(self) -> list[Tensor]:
        return [parameter.detach().cpu().clone() for parameter in self._parameters]

    def _set_parameters(self, values: list[Tensor]) -> None:
        with torch.no_grad():
            for parameter, value in zip(self._parameters, values, strict=True):
                parameter.copy_(value)

    def _save_checkpoint(self, path: Path, history: TrainingHistory, best_parameters: list[Tensor]) -> None:
        tensors = {f"now.{index}": value for index, value in enumerate(self._copy_parameters())}
        tensors |= {f"best.{index}": value for index, value in enumerate(best_parameters)}
        for index, state in self._optimiser.state_dict()["state"].items():
            tensors |= {f"{name}.{index}": state[name].cpu() for name in _ADAM_STATE_NAMES}
        path.parent.mkdir(exist_ok=True)
        partial_path = path.with_suffix(".partial")
        partial_path.write_bytes(save(tensors, {"history": json.dumps(history.serialise())}))
        partial_path.replace(path)

    def _load_checkpoint(self, path: Path) -> tuple[TrainingHistory, list[Tensor]]:
        """Restore the parameters and the optimiser, and return the history and the best parameters so far."""
        indices = range(len(self._parameters))
        with safe_open(path, "pt") as file:
            self._set_parameters([file.get_tensor(f"now.{index}") for index in indices])
            best_parameters = [file.get_tensor(f"best.{index}").clone() for index in indices]
            tensor_names = set(file.keys())
            states = {}
            for index in indices:
                if f"step.{index}" in tensor_names:  # a parameter that has had no gradient has no state
                    states[index] = {name: file.get_tensor(f"{name}.{index}").clone() for name in _ADAM_STATE_NAMES}
            history = TrainingHistory.deserialise(json.loads(file.metadata()["history"]))
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": states})
        return history, best_parameters


def _create_scheduler(plateau_epochs: int, history: TrainingHistory) -> ReduceLROnPlateau:
    """Return a scheduler that has seen the validation losses of `history`, and whose rate starts at 1.

    It schedules a placeholder optimiser, so that its rate is one factor for all parameter groups. The history records
    that factor, with which `Trainer.run_epoch` can repeat the schedule exactly on other data.
    """
    scheduler = ReduceLROnPlateau(
        torch.optim.SGD([torch.zeros(1)], lr=1.0),
        factor=_LEARNING_RATE_DECAY,
        patience=plateau_epochs - 1,  # it reduces the rate only after more than this many epochs
        threshold=0,
        eps=0,
    )
    for loss in history.validation_losses:
        scheduler.step(loss)
    return scheduler
