"""The arms of the study: the paper's method, its controls, and departures that the package does not ship."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F

from csa_dist.training.loop import Trainer

HISTORY_AGE = 15


def warm_up(trainer: Trainer) -> None:
    """Lambda rises from zero over the first half of the run."""
    step, full = trainer.step, dict(trainer.step.lambdas)
    gradient = step.gradient

    def warming(batch):
        share = min(1.0, 2 * int(batch.step) / trainer.planned_steps)
        step.lambdas = {layer: share * weight for layer, weight in full.items()}
        return gradient(batch)

    step.gradient = warming


def unit_effect(trainer: Trainer) -> None:
    """h - h' is scaled to unit size before the probe, since against recent history it is tiny."""
    for probe in trainer.network.supervision.probes.values():
        probe.register_forward_pre_hook(
            lambda _, inputs: F.rms_norm(inputs[0], inputs[0].shape[1:], eps=1e-8)
        )


def zero_probe(trainer: Trainer) -> None:
    """The probe starts at zero, so that the model is pushed only once the probe has found something."""
    for probe in trainer.network.supervision.probes.values():
        probe.weight.data.zero_()


def old_history(trainer: Trainer) -> None:
    history, remember = trainer.step.history, trainer.step.history.remember
    history.remember = lambda *args: None if trainer.state.step % HISTORY_AGE else remember(*args)


def attention_only(trainer: Trainer) -> None:
    """The effect's gradient reaches the model through the attention scores, and not through the values."""
    supervision, effect = trainer.network.supervision, trainer.network.supervision.effect

    def through_scores(layer, inputs, scores, *rest):
        probe, differences = supervision.probes[str(layer.index)], []
        with probe.register_forward_pre_hook(lambda _, given: differences.append(given[0])):
            effect(layer, inputs, scores, *rest)
            effect(layer, inputs, scores.detach(), *rest)
        return probe(differences[0] - differences[1] + differences[0].detach())

    supervision.effect = through_scores


def fixed_counterfactual(trainer: Trainer) -> None:
    """h' carries no gradient at all."""
    supervision, effect = trainer.network.supervision, trainer.network.supervision.effect
    scheme = supervision.scheme

    def detached(layer, *rest):
        probe, found = supervision.probes[str(layer.index)], []
        with probe.register_forward_pre_hook(lambda _, given: found.append(given[0])):
            with torch.no_grad():
                effect(layer, *rest)
            supervision.scheme = lambda setting: None
            effect(layer, *rest)
            supervision.scheme = scheme
        difference, factual = found
        return probe(factual - factual.detach() + difference)

    supervision.effect = detached


@dataclass(frozen=True)
class Variant:
    scheme: str
    weight: float = 0.4
    layers: tuple[int, ...] = (1,)
    change: Callable[[Trainer], None] | None = None


VARIANTS = {
    "none": Variant("none"),
    "probe only": Variant("probe_only"),
    "II": Variant("II"),
    "III": Variant("III"),
    "dummy": Variant("dummy"),
    "II, lambda 2": Variant("II", weight=2),
    "III, lambda 0.1": Variant("III", weight=0.1),
    "III, lambda 2": Variant("III", weight=2),
    "III, lambda 2 with warm-up": Variant("III", weight=2, change=warm_up),
    "III, unit effect": Variant("III", change=unit_effect),
    "III, zero probe": Variant("III", change=zero_probe),
    "III, old history": Variant("III", change=old_history),
    "III, fixed counterfactual": Variant("III", change=fixed_counterfactual),
    "dummy, attention only": Variant("dummy", change=attention_only),
    "II, attention only": Variant("II", change=attention_only),
    "dummy, both layers": Variant("dummy", layers=(1, 2)),
}
