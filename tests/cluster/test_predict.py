import io

import numpy as np
import pyarrow.parquet as pq
import pytest

import csa_dist
from csa_dist.storage import Folder

pytestmark = pytest.mark.ray


def test_a_job_predicts_on_two_hosts_and_streams_to_s3(cluster, out, tmp_path):
    csa_dist.train("demo", ["train.max_steps=5"], out=out)
    files = ["--out", f"{out}-p.parquet", "--attention", f"{out}-a.csv"]
    status, output = cluster.run("submit", "--", "predict", out, "cluster.workers=2", "--explain=1", *files)

    assert status == 0, output
    wanted = csa_dist.predict(out, explain=1, attention=tmp_path / "a.csv")
    store = Folder.at(out).fs
    table = pq.read_table(io.BytesIO(store.cat_file(f"{out}-p.parquet")))
    assert table["id"].equals(wanted["id"])
    for name in ("probability_0", "causal_effect", "attention_1"):
        np.testing.assert_allclose(table[name], wanted[name], atol=1e-5)
    assert store.cat_file(f"{out}-a.csv").count(b"\n") == (tmp_path / "a.csv").read_bytes().count(b"\n")
