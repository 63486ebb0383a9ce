"""The sections that a user decides by: precision and recall, calibration, confusions and residuals."""

from collections.abc import Sequence
from typing import Any

from csa_dist.reporting.charts import against_guide
from csa_dist.reporting.page import Bar, Section, Table
from csa_dist.search.verdict import Verdict
from csa_dist.training.state import Result


def decision_sections(result: Result | None, whose: str = "") -> list[Section]:
    if result is None or not result.details:
        return []
    part = "test" if "test" in result.details else "valid"
    details, nodes = result.details[part], f"On {'test' if part == 'test' else 'validation'} nodes{whose}."
    frontier, bins = details.get("precision_recall", []), details.get("calibration", [])
    confusions, residuals = details.get("confusions", []), details.get("residuals", [])
    rule = f" {result.rule}. Test nodes had no part in that choice." if result.rule else ""
    charts = [
        against_guide("Precision against recall", "recall", "precision", [(r, p) for _, p, r in frontier]),
        against_guide(
            "Calibration", "probability given", "share that came true", [b[:2] for b in bins], "diagonal"
        ),
        against_guide("Residuals", "prediction", "true value less the prediction", residuals, "zero"),
    ]
    scores = [[name, f"{score:.4g}"] for name, score in result.scores[part].items() if score is not None]
    return [
        Section(
            "Predictions",
            nodes
            + rule
            + " Where the calibration follows the diagonal, probabilities mean what they say." * bool(bins),
            charts,
            [Table(["metric", "score"], scores)],
        ),
        Section("Confusions", f"The commonest mistakes. {nodes}", tables=[_confusions(confusions)]),
    ]


def graph_section(verdict: Verdict) -> Section:
    header, *rows = verdict.reference_rows()
    return Section("Does the graph help?", "The same nodes and metric for all.", tables=[Table(header, rows)])


def _confusions(rows: Sequence[Sequence[Any]]) -> Table:
    most = max((count for *_, count in rows), default=1)
    return Table(["true", "predicted", "nodes"], [[a, b, Bar(f"{n:,}", n / most)] for a, b, n in rows])
