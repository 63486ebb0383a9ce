import pytest

from csa_dist.commands._layout import lay_out
from csa_dist.config.schema import ClusterConfig
from csa_dist.errors import InputError

CORES, GPUS = [{"CPU": 0}, {"CPU": 16}, {"CPU": 16}], [{"CPU": 32, "GPU": 8}]


@pytest.mark.parametrize(
    ("machines", "cluster", "edges", "parallel", "expected"),
    [
        (CORES, {}, 10_000, None, (32, 1, 1)),
        (CORES, {}, 124_000_000, None, (2, 1, 15)),
        (CORES, {}, 10_000, 4, (4, 1, 8)),
        (CORES, {"workers": 4}, 10_000, None, (8, 4, 1)),
        (CORES, {"threads": 4}, 10_000, None, (8, 1, 4)),
        (GPUS, {}, 124_000_000, None, (8, 1, 4)),
        (GPUS, {"workers": 4}, 10_000, None, (2, 4, 4)),
    ],
)
def test_trials_at_once_and_their_workers_and_threads(machines, cluster, edges, parallel, expected):
    layout = lay_out(ClusterConfig(**cluster), machines, "the cluster", edges, parallel)
    assert (layout.at_once, layout.plan.workers, layout.plan.threads) == expected


def test_a_trial_that_cannot_fit_is_refused():
    with pytest.raises(InputError, match="has 8 GPU"):
        lay_out(ClusterConfig(workers=9), GPUS, "the cluster", 0, None)
