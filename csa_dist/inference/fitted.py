"""All that a trained model holds beside its weights. It is plain data, stored in the same file."""

import json
from dataclasses import dataclass, field

import numpy as np
from torch import Tensor

from csa_dist.calibration import Blend
from csa_dist.devices.graph_data import GraphData
from csa_dist.graph.derived.summaries import Summariser
from csa_dist.tasks import Task


@dataclass(frozen=True)
class Fitted:
    task: Task
    summariser: Summariser | None = None
    blend: Blend = field(default_factory=Blend)

    def estimates(self, outputs: Tensor, data: GraphData, nodes: np.ndarray) -> np.ndarray:
        return self.task.estimates(
            self.blend(outputs, data.summaries_of(nodes) if self.blend.trees else None)
        )

    def to_json(self) -> str:
        return json.dumps({name: part and part.model_dump(mode="json") for name, part in vars(self).items()})

    @classmethod
    def from_json(cls, text: bytes, kind: type[Task]) -> "Fitted":
        parts = json.loads(text)
        summariser = parts["summariser"] and Summariser(**parts["summariser"])
        return cls(kind(**parts["task"]), summariser, Blend(**parts["blend"]))
