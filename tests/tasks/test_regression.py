import numpy as np
import pytest
import torch
from sklearn import metrics

import csa_dist
from csa_dist import InputError
from csa_dist.graph import Part, build_graph, synthetic_graph
from csa_dist.graph.adjacency import edge_list
from csa_dist.tasks import Regression

RANDOM = np.random.default_rng(0)
TARGETS = np.float32([[10, 1], [30, np.nan], [np.nan, np.nan], [20, 5]])
TASK = Regression(names=["price", "days"]).fitted(TARGETS)


def test_the_loss_is_on_standardised_amounts_and_skips_missing_ones():
    outputs = torch.ones(4, 2, requires_grad=True)
    loss = TASK.loss(outputs, torch.from_numpy(TARGETS), None)
    assert loss.item() == pytest.approx((3 + 3 + 4 + 0) / 2)
    assert not torch.autograd.grad(loss, outputs)[0][np.isnan(TARGETS)].any()
    assert TASK.estimates(torch.tensor([[0.0, 1.0]])).tolist() == [[20, 5]]
    assert TASK.known(TARGETS).tolist() == [True, True, False, True]


def test_an_amount_at_the_mean_is_shown_as_known():
    shown = TASK.embedded(torch.tensor([[20.0, 3], [np.nan, np.nan]]), torch.eye(TASK.shown_width))
    assert shown.tolist() == [[0, 0, 1, 1], [0, 0, 0, 0]]


def test_scores_are_scikit_learns():
    truths, estimates = RANDOM.normal(size=(2, 50, 2))
    functions = metrics.r2_score, metrics.mean_absolute_error, metrics.root_mean_squared_error
    wanted = {name: score(truths, estimates) for name, score in zip(TASK.metrics, functions, strict=True)}
    assert TASK.scores("r2", estimates, truths) == pytest.approx(wanted)
    truths[:10, 1] = np.nan
    assert TASK.by_name(estimates, truths)[1]["r2"] == pytest.approx(
        functions[0](truths[10:, 1], estimates[10:, 1])
    )


@pytest.mark.parametrize("keys", [[], ["model.name=unimp", "model.label_share=0.5"]])
def test_a_run_predicts_in_the_users_units(tmp_path, keys):
    base = synthetic_graph(600, features=16, homophily=1, mean_degree=1)
    amounts = 5000 + 100 * base.features[:, :2] @ [[1, 0], [1, -1]] + RANDOM.normal(0, 5, (600, 2))
    graph = build_graph(
        edge_list(base.offsets, base.neighbours),
        base.features,
        amounts,
        classes=["a", "b"],
        task="regression",
    )
    result = csa_dist.train("demo", [*keys, "train.epochs=40"], data=graph, out=tmp_path)
    test, table = graph.nodes_in(Part.TEST, 0), csa_dist.predict(tmp_path, part="test")
    predicted = np.stack([table["prediction_a"], table["prediction_b"]], 1)
    assert (
        result.test == pytest.approx(metrics.r2_score(amounts[test], predicted), abs=1e-4)
        and result.test > 0.6
    )


@pytest.mark.parametrize("units", [lambda x: x * 1.609, lambda x: np.round(32 - x / 7, 1), np.log])
def test_the_amount_in_other_units_is_refused(units):
    amounts, edges = RANDOM.lognormal(3, size=2000), np.array([[0], [1]])
    near = amounts + RANDOM.normal(size=2000)
    assert build_graph(edges, np.stack([near, amounts > 20], 1), amounts).info.task == "regression"
    with pytest.raises(InputError, match="'1', counted from 0, copy the label"):
        build_graph(edges, np.stack([near, units(amounts)], 1), amounts)


def test_many_whole_numbers_need_the_task():
    views, edges = RANDOM.integers(5000, size=100), np.array([[0], [1]])
    with pytest.raises(InputError, match="--task classification or --task regression"):
        build_graph(edges, None, views)
    assert build_graph(edges, None, views, task="classification").info.task == "multiclass"
