"""A user's own model and scheme, taken from the examples in docs/extending.md."""

import sys

import pytest

import csa_dist
from csa_dist import InputError
from tests.manual import code_blocks

OWN = ["model.name=my_csa:Cosine", "csa.scheme=my_csa:by_degree", "train.max_steps=30"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    (folder / "my_csa.py").write_text(
        next(b for b in code_blocks("extending", "python") if "# my_csa.py" in b)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        result = csa_dist.train("demo", OWN, out=folder / "run")
        assert result.valid > 0.7
        yield folder / "run"
    sys.modules.pop("my_csa", None)


def test_a_runs_model_is_imported_only_when_trusted(run):
    sys.modules.pop("my_csa", None)
    with pytest.raises(InputError, match=r"my_csa:Cosine.*--trust-code"):
        csa_dist.predict(run)
    with pytest.raises(InputError, match="can be exported"):
        csa_dist.export(run, out=run.parent / "pyg")
    csa_dist.report(run)
    assert "my_csa" not in sys.modules
    assert csa_dist.predict(run, ids=[1, 2], explain=1, trust_code=True)["neighbour_1"].null_count == 0


def test_a_runs_scheme_is_never_imported(run, tmp_path):
    csa_dist.train("demo", [OWN[1], "train.max_steps=2"], out=tmp_path / "run")
    sys.modules.pop("my_csa")
    assert len(csa_dist.predict(tmp_path / "run", ids=[1])) == 1
    csa_dist.export(tmp_path / "run", out=tmp_path / "pyg")
    assert "my_csa" not in sys.modules


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.name=no_such_module:Net", "PYTHONPATH"),
        ("model.name=json:Net", "no attribute 'Net'"),
        ("model.name=models/mine.py:Net", "package.module:Name"),
        ("model.name=torch.nn:Linear", "not a subclass.*plugin"),
        ("csa.scheme=math:pi", "not a function"),
    ],
)
def test_a_wrong_path_is_refused_before_anything_is_written(tmp_path, override, message):
    with pytest.raises(InputError, match=message):
        csa_dist.train("demo", [override], out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
