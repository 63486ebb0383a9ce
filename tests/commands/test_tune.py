import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import ray

import csa_dist
from csa_dist.claim import claimed
from csa_dist.config import load_config
from csa_dist.errors import InputError
from csa_dist.graph import Part, build_graph, synthetic_graph
from csa_dist.search.folder import StudyFolder
from csa_dist.service.runtime import connect
from csa_dist.storage import Folder
from tests.examples import edge_index
from tests.search.examples import RECIPE, SPACE
from tests.waiting import wait_for

GRAPH = synthetic_graph(400)


@pytest.mark.parametrize(
    ("space", "overrides", "message"),
    [
        ("quik", [], "Did you mean 'quick'"),
        ("products", [], "layer 3, but the model has layers 1 to 2"),
        ({"csa.scheme": ["histroy"]}, [], "Did you mean 'history'"),
        ({"model.width": [8, 4096], "model.heads": 64, "model.layers": 3}, [], "parameters"),
        ("quick", ["cluster.workers=64"], "cluster.workers is 64"),
        ("quick", ["cluster.device=cuda"], "no GPU"),
        ("quick", ["eval.enabled=false"], "eval.enabled=true"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, space, overrides, message):
    with pytest.raises(InputError, match=message):
        csa_dist.tune(space, "demo", overrides, out=tmp_path / "search")
    assert not list(tmp_path.iterdir())


def test_a_csa_key_is_refused_where_no_trial_would_have_csa(tmp_path):
    with pytest.raises(InputError, match="would do nothing"):
        csa_dist.tune({"model.width": [8, 16]}, "default", ["csa.weight=1"], out=tmp_path)


def test_a_folder_that_is_someone_elses_is_refused(tmp_path):
    with claimed(Folder.at(tmp_path)), pytest.raises(InputError, match="Another run is writing"):
        csa_dist.tune("quick", "demo", out=tmp_path)
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InputError, match="holds other files"):
        csa_dist.tune("quick", "demo", out=tmp_path)


@pytest.mark.ray
def test_a_killed_search_resumes_and_its_best_yaml_repeats_the_winner(tmp_path):
    out, settings = tmp_path / "search", ["train.epochs=12"]
    command = [
        sys.executable,
        "-m",
        "csa_dist",
        "tune",
        "quick",
        "demo",
        *settings,
        "--seeds=2",
        "--out",
        out,
    ]

    def finished():
        return {file.name: (file.read_bytes(), file.stat().st_mtime_ns) for file in out.glob("trials/*.json")}

    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as first:
        wait_for(lambda: len(finished()) >= 3)
        first.kill()
    before = finished()
    assert len(before) < 12
    second = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert second.returncode == 0, second.stderr
    assert before.items() <= finished().items() and len(finished()) == 12
    assert sum(" of 12" in line and "] trial-" in line for line in second.stderr.splitlines()) == 12 - len(
        before
    )
    assert second.stdout.startswith((out / "verdict.txt").read_text())

    tuned = csa_dist.tune("quick", "demo", settings, seeds=2, out=out)  # all is done, so it needs no Ray
    table = pq.read_table(out / "trials.parquet").to_pylist()
    assert len({str(trial.settings) for trial in tuned.trials}) == len(table) == 12
    assert tuned.best.valid == max(row["valid"] for row in table if row["status"] == "completed")
    assert {run.config.train.seed for run in StudyFolder(out).runs().values()} == {1, 2}
    scheme = tuned.best.config.csa.scheme
    assert load_config(out / "best.yaml").csa.scheme == (
        scheme if tuned.verdict.validates_better(scheme) else "none"
    )
    again = csa_dist.train(out / "best.yaml", {"csa.scheme": scheme}, out=tmp_path / "run")
    assert (again.valid, again.final_loss) == (tuned.best.valid, tuned.best.result.final_loss)

    with pytest.raises(InputError, match=r"train\.learning_rate was 0\.01 in .*, and is now 0\.1"):
        csa_dist.tune("quick", "demo", [*settings, "train.learning_rate=0.1"], out=out)
    with pytest.raises(InputError, match="holds a search"):
        csa_dist.compare("demo", out=out)
    page = Path(csa_dist.report(out)).read_text()
    assert all(text in page for text in (tuned.verdict.sentence, "Score against lambda", tuned.best.name))
    (out / "study.json").write_text(json.dumps({"program": "csa-dist", "format": 99}))
    with pytest.raises(InputError, match="Upgrade csa-dist"):
        csa_dist.report(out)


@pytest.mark.ray
class TestOnOneRay:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def shared_ray(cls):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
            with connect(None):
                yield

    def test_test_labels_change_no_choice(self, tmp_path):
        shifted = np.where(GRAPH.splits[0] == Part.TEST, (GRAPH.labels + 1) % 6, GRAPH.labels)
        other = build_graph(edge_index(GRAPH).numpy(), GRAPH.features, shifted, GRAPH.splits)
        honest, tampered = (
            csa_dist.tune(SPACE, RECIPE, out=tmp_path / name, trials=10, seeds=2, parallel=1, data=graph)
            for name, graph in (("honest", GRAPH), ("tampered", other))
        )

        def choices(tuned):
            trials = [(each.settings, each.status, each.valid, len(each.records)) for each in tuned.trials]
            return trials, tuned.best.name, [(arm.scheme, arm.valid) for arm in tuned.verdict.arms]

        assert choices(honest) == choices(tampered)
        assert "stopped" in {trial.status for trial in honest.trials}
        assert honest.verdict.arms[0].test.mean > tampered.verdict.arms[0].test.mean + 0.2

    def test_the_best_space_serves_amounts_too(self, tmp_path):
        amounts = GRAPH.labels + np.random.default_rng(0).normal(size=400)
        graph = build_graph(edge_index(GRAPH).numpy(), GRAPH.features, amounts, GRAPH.splits)
        keys = ["train.epochs=3", "csa.scheme=none"]
        tuned = csa_dist.tune(
            "best", "default", keys, out=tmp_path, trials=2, seeds=2, parallel=1, data=graph
        )
        assert [trial.status for trial in tuned.trials] == ["completed"] * 2 and tuned.verdict.metric == "r2"
        assert str(tuned.verdict.arms[0].test) in Path(csa_dist.report(tmp_path)).read_text()

    def test_trials_that_fail_crash_or_diverge_are_recorded(self):
        raising, crashing = "tests.search.examples:Raising", "tests.search.examples:Crashing"
        space = {
            "model.name": ["gat", raising, crashing],
            "train.learning_rate": {"values": [0.05, 1e30], "when": {"model.name": "gat"}},
        }
        options = {"method": "grid", "seeds": 2, "early_stopping": False, "data": GRAPH}
        tuned = csa_dist.tune(space, RECIPE, ["cluster.max_failures=0"], out="memory://failures", **options)

        outcomes = {tuple(trial.settings.values()): trial.outcome() for trial in tuned.trials}
        assert outcomes["gat", 0.05].startswith("completed") and outcomes["gat", 1e30].startswith("diverged")
        assert outcomes[raising,] == "failed (ValueError: no such luck)"
        assert "process was lost" in outcomes[crashing,]
        assert "no such luck" in Folder.at("memory://").fs.cat(csa_dist.report("memory://failures")).decode()

    def test_two_worker_trials_that_stop_early_return_every_cpu(self, tmp_path):
        two = ["cluster.workers=2", "cluster.threads=1"]
        tuned = csa_dist.tune(SPACE, RECIPE, two, out=tmp_path, trials=8, seeds=2, parallel=1, data=GRAPH)

        assert {trial.status for trial in tuned.trials} == {"completed", "stopped"}
        assert tuned.best.result.workers == 2
        wait_for(lambda: ray.available_resources().get("CPU") == ray.cluster_resources()["CPU"], seconds=10)
        assert {group["state"] for group in ray.util.placement_group_table().values()} == {"REMOVED"}
