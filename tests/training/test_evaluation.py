import pytest

from csa_dist.inference import fitted
from csa_dist.tasks.multiclass import Multiclass
from csa_dist.training.loop import Trainer
from tests.examples import awkward_graph, tiny_config


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1", "roc_auc"])
def test_scores_in_condensed_chunks_are_those_of_the_whole(metric, monkeypatch):
    def result():
        trainer = Trainer(tiny_config(f"eval.metric={metric}"), awkward_graph(classes=7))
        losses = [record["valid_loss"] for record in trainer.run() if record]
        return losses, trainer.finish().model_dump(include={"scores", "per_class", "details"})

    with monkeypatch.context() as whole:
        whole.setattr(Multiclass, "condensed", lambda self, estimates, metric: estimates)
        wanted = result()
    monkeypatch.setattr(fitted, "CHUNK_CELLS", 50)
    losses, scores = result()
    assert losses == pytest.approx(wanted[0], rel=1e-6) and scores == wanted[1]
