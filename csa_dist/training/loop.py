"""The training loop. It touches no file, so a search's trial can use it as it is."""

import math
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from csa_dist.config import Config
from csa_dist.devices.graph_data import GraphData
from csa_dist.devices.group import Group
from csa_dist.devices.placement import Placement
from csa_dist.errors import RunError
from csa_dist.graph import Graph, Part
from csa_dist.ops import Draws
from csa_dist.ops.draws import step_keys
from csa_dist.training import plan
from csa_dist.training.batch import Batch
from csa_dist.training.derived_graph import derived_graph
from csa_dist.training.diagnostics import attention_figures
from csa_dist.training.evaluation import Evaluator
from csa_dist.training.gpu.padding import Padding
from csa_dist.training.gpu.prefetch import prefetching
from csa_dist.training.gpu.start import checked_placement
from csa_dist.training.network import Network
from csa_dist.training.state import EpochRecord, Result, RunState
from csa_dist.training.step import FIGURES, Step

TIMED_STEPS = 1000
STEPS_BETWEEN_DIAGNOSTICS = 10


class Diverged(RunError):
    """The loss or a weight stopped being a finite number."""


class Trainer:
    def __init__(
        self, config: Config, graph: Graph, group: Group | None = None, placement: Placement | None = None
    ) -> None:
        self.config, self.group = config, group or Group()
        graph = derived_graph(config, graph)
        self.network = Network(config, graph)
        self.placement = placement or checked_placement(config, graph, self.network.model, self.group)
        self.data = GraphData(graph, config.data.split, self.group.device, self.placement)
        self.network.to(self.group.device)
        self.step = Step(config, self.network, self.data, self.group)
        self.evaluator = Evaluator(config, self.network.model, self.data, self.group)
        self.schedule = plan.schedule_for(config, graph)
        self.planned_steps = plan.planned_steps(config, graph)
        self.state = RunState()
        self.best_weights = self.step.optimizer.weights.clone()
        self._padding = Padding(graph.offsets, self.network.model.self_loops)
        self._prefetch = prefetching(self.step.fetch, self.data)
        self.group.wait_for_all()  # loading a large graph onto a GPU takes each machine its own time

    def run(self) -> Iterator[EpochRecord | None]:
        """Train to the end. Yields wherever a checkpoint could be taken: an epoch's record, or else None."""
        state = self.state
        while state.step < self.planned_steps and not state.stopped_early:
            batches = self.batches()
            while self._take_steps(batches):
                yield None if state.step % self.schedule.steps_per_epoch else self._end_epoch()

    def batches(self) -> Iterator[Batch]:
        """This worker's batches for what is left of the present epoch."""
        index, done = divmod(self.state.step, self.schedule.steps_per_epoch)
        epoch = self.schedule.epoch(index, self.group.rank, self.group.size)
        self.step.show_labels_of(self.data.place(epoch.resting))
        steps = np.arange(len(epoch.batches)) + index * self.schedule.steps_per_epoch
        keys = step_keys(self.config.train.seed, steps, self.config.model.layers)
        keys_of, step_of, size_of = map(self.data.place, (keys, steps[:, None], epoch.batch_sizes[:, None]))
        padded = self.data.place(self._padding.pad(epoch.batches)) if self.placement.fixed_shapes else None
        capacity = None if padded is None else self._padding.capacity
        for place in range(done, min(len(steps), self.planned_steps - steps[0])):
            seeds = self.data.place(epoch.batches[place]) if padded is None else padded[place]
            yield self._prefetch(
                Batch(seeds, Draws(keys_of[place]), step_of[place], size_of[place], capacity)
            )

    def finish(self, parts: tuple[Part, ...] = (Part.VALID, Part.TEST)) -> Result:
        """End the training: go back to the weights that validated best, and score `parts` exactly."""
        state = self.state
        self.check_finite()
        if state.step % self.schedule.steps_per_epoch:
            state.records.append(self._record())
        if self.evaluator.enabled:
            if state.records[-1]["valid"] is None:
                self._validate(state.records[-1])
            self.step.optimizer.weights.copy_(self.best_weights)
        with self.timed("final evaluation"):
            found = self.evaluator.final_scores(parts if self.config.eval.enabled else ())
        metric = self.evaluator.metric
        return Result(
            metric=metric,
            valid=found["scores"].get("valid", {}).get(metric),
            test=found["scores"].get("test", {}).get(metric),
            steps=state.step,
            final_loss=state.final_loss,
            step_s=statistics.median(state.step_seconds),
            epochs=len(state.records),
            best_epoch=state.best_epoch,
            stopped_early=state.stopped_early,
            parameters=sum(parameter.numel() for parameter in self.network.model.parameters()),
            workers=self.group.size,
            device=self.group.device.type,
            seconds=state.seconds,
            **found,
        )

    def tensors(self) -> dict[str, Tensor]:
        """Views of the state that all workers share, to save or to load into."""
        optimizer = self.step.optimizer
        names = [name for name, _ in self.network.named_parameters()]
        flat = {"weights": optimizer.weights, "best": self.best_weights} | optimizer.state
        return {"adam_steps": flat.pop("steps")} | {
            f"{kind}.{name}": view
            for kind, array in flat.items()
            for name, view in zip(names, optimizer.unflatten(array), strict=True)
        }

    def check_finite(self) -> None:
        optimizer = self.step.optimizer
        if not all(torch.isfinite(array).all() for array in (optimizer.weights, optimizer.state["square"])):
            raise self._diverged("A weight or its gradient", self.state.step)

    @contextmanager
    def timed(self, phase: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._spent(phase, time.perf_counter() - started)

    def _spent(self, phase: str, seconds: float) -> None:
        self.state.seconds[phase] = self.state.seconds.get(phase, 0.0) + seconds

    def _take_steps(self, batches: Iterator[Batch]) -> int:
        """Queue a few steps, and only then wait for their figures, so that a GPU is never left idle."""
        started, ahead = time.perf_counter(), self.placement.steps_ahead
        queued = [self.step(batch) for batch in islice(batches, ahead - self.state.step % ahead)]
        by_step = torch.stack(queued).tolist() if queued else []
        seconds = time.perf_counter() - started
        for figures in by_step:
            self._count_step(figures, seconds / len(by_step))
        return len(by_step)

    def _count_step(self, figures: list[float], seconds: float) -> None:
        state = self.state
        if not math.isfinite(figures[0]):
            raise self._diverged("The loss", state.step + 1)
        if state.step % self.schedule.steps_per_epoch == 0:
            state.epoch_sums, state.epoch_seconds = [0.0] * len(FIGURES), 0.0
        state.step += 1
        state.final_loss = figures[0]
        state.epoch_sums = [total + figure for total, figure in zip(state.epoch_sums, figures, strict=True)]
        state.epoch_seconds += seconds
        state.step_seconds.append(seconds)
        del state.step_seconds[:-TIMED_STEPS]
        self._spent("training", seconds)

    def _end_epoch(self) -> EpochRecord:
        state, record, patience = self.state, self._record(), self.config.train.patience
        self.check_finite()
        if self.step.history.deep_layers:
            with self.timed("history refresh"):
                # Under the coming epoch's labels, so that no seed's history has seen its own.
                self.step.show_labels_of(self.data.place(self.schedule.epoch(record["epoch"]).resting))
                self.step.history.refresh_deep_layers(state.step, self.step.input_labels)
        if self.evaluator.enabled and record["epoch"] % self.config.eval.every == 0:
            self._validate(record)
            reached = next(line for line in (*state.records, record) if line["valid"] == state.best_score)
            state.stopped_early = bool(patience and record["epoch"] - reached["epoch"] >= patience)
        epochs_between = math.ceil(STEPS_BETWEEN_DIAGNOSTICS / self.schedule.steps_per_epoch)
        if self.config.eval.enabled and (record["epoch"] - 1) % epochs_between == 0:
            with self.timed("diagnostics"):
                record |= attention_figures(self.evaluator, self.step.labels)
        state.records.append(record)
        return record

    def _record(self) -> EpochRecord:
        state, steps_per_epoch = self.state, self.schedule.steps_per_epoch
        steps = (state.step - 1) % steps_per_epoch + 1
        means = {name: total / steps for name, total in zip(FIGURES, state.epoch_sums, strict=True)}
        means["history_age"] /= means["history_coverage"] or 1
        reported = FIGURES[: 6 if self.step.history.stores else 4 if self.step.lambdas else 2]
        return {
            "epoch": math.ceil(state.step / steps_per_epoch),
            "step": state.step,
            "valid": None,
            **{name: means[name] for name in reported},
            "train_s": state.epoch_seconds,
            "seeds_per_s": self.schedule.seeds_per_epoch * steps / steps_per_epoch / state.epoch_seconds,
        }

    def _validate(self, record: EpochRecord) -> None:
        with self.timed("validation"):
            record["valid"] = self.evaluator.validate()
        # A perfect ranking can come long before the right decisions do, so of such epochs the last wins.
        if self.state.best_score is None or record["valid"] > self.state.best_score or record["valid"] == 1:
            self.state.best_score, self.state.best_epoch = record["valid"], record["epoch"]
            self.best_weights.copy_(self.step.optimizer.weights)

    def _diverged(self, what: str, step: int) -> Diverged:
        return Diverged(f"{what} was not a finite number at step {step}. Try a lower train.learning_rate.")
