import pyarrow.parquet as pq
import pytest

import csa_dist
from csa_dist.errors import InputError
from csa_dist.graph import synthetic_graph


@pytest.mark.ray
def test_a_gain_planted_in_real_training_is_found(tmp_path):
    # Under far too much weight decay, the probe's loss is what keeps the first layer alive.
    starved = {"train": {"epochs": 12, "batch_size": None, "learning_rate": 0.05, "weight_decay": 0.3}}
    options = {"schemes": "probe_only", "seeds": 12, "out": tmp_path, "data": synthetic_graph(800)}
    verdict = csa_dist.compare("demo", starved | {"csa.weight": 20}, **options)

    assert "the probe_only scheme helps" in verdict.sentence
    table = pq.read_table(tmp_path / "trials.parquet").to_pylist()
    scores = {(row["csa.scheme"], row["train.seed"]): row["test"] for row in table}
    assert verdict.contrasts[0].difference.pairs == [
        scores["probe_only", s] - scores["none", s] for s in range(12)
    ]
    written = {file: file.stat().st_mtime_ns for file in tmp_path.glob("runs/*")}
    assert csa_dist.compare("demo", starved | {"csa.weight": 20}, **options) == verdict
    assert written == {file: file.stat().st_mtime_ns for file in tmp_path.glob("runs/*")}
    csa_dist.report(tmp_path)
    assert "Paired differences" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"schemes": "I, histroy"}, "Did you mean 'history'"),
        ({"schemes": ["none"]}, "name another"),
        ({"seeds": 1}, "from 2 to"),
        ({"splits": "all"}, "one stored split"),
        ({"parallel": 0}, "at least 1"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        csa_dist.compare("demo", out=tmp_path / "comparison", **options)
    assert not list(tmp_path.iterdir())
