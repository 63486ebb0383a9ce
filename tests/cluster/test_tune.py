import pytest

import csa_dist
from csa_dist.search.folder import StudyFolder
from tests.cluster.runs import GRAPH

pytestmark = [pytest.mark.ray, pytest.mark.slow]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_submitted_search_uses_both_hosts_and_s3(cluster, reference, out, tmp_path, workers):
    (tmp_path / "space.yaml").write_text("search: {trials: 6, seeds: 2}\ncsa.weight: {low: 0.1, high: 2}")
    command = ["tune", "space.yaml", "demo", f"data.source={GRAPH}", f"cluster.workers={workers}"]
    status, output = cluster.run("submit", "--", *command, "--out", out, cwd=tmp_path)

    assert status == 0 and f"{2 // workers} at once" in output, output
    folder = StudyFolder(out)
    assert folder.verdict().sentence in output
    assert [trial.error for trial in folder.trials()] == [None] * 6
    assert csa_dist.report(out) == f"{out}/report.html"
