"""The report's charts, as SVG."""

import base64
import io
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from csa_dist.reporting.page import Chart
from csa_dist.search.statistics import Difference

STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a94a0",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8ecf0",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.4,
    "svg.hashsalt": "csa-dist",
    "text.parse_math": False,
}
COLOURS = {  # Okabe and Ito's, which colour-blind readers can tell apart
    "none": "#555555",
    "probe_only": "#cc79a7",
    "dummy": "#e69f00",
    "random": "#009e73",
    "identity": "#d55e00",
    "history": "#0072b2",
}
OTHER_COLOUR = "#56b4e9"
MOST_POINTS = 400

Curve = Mapping[int, float]
"""By epoch."""


class Point(NamedTuple):
    x: float | str
    score: float
    scheme: str
    completed: bool


def mean_curves(title: str, unit: str, by_scheme: Mapping[str, Sequence[Curve]]) -> Chart | None:
    """For each scheme, the mean of its runs, in a band of one standard deviation."""
    drawn = {scheme: curves for scheme, curves in by_scheme.items() if any(curves)}
    if not drawn:
        return None
    with _axes("epoch", unit) as axes:
        for scheme, curves in drawn.items():
            epochs = _thinned(sorted(set().union(*curves)))
            values = np.array([[curve.get(epoch, np.nan) for epoch in epochs] for curve in curves])
            mean, deviation, colour = np.nanmean(values, 0), np.nanstd(values, 0), _colour(scheme)
            axes.plot(epochs, mean, color=colour, label=scheme, marker="." if len(epochs) < 15 else "")
            if len(curves) > 1:
                axes.fill_between(epochs, mean - deviation, mean + deviation, color=colour, alpha=0.13, lw=0)
        return _chart(title, axes, legend=len(by_scheme) > 1)


def trial_curves(title: str, unit: str, trials: Sequence[tuple[str, Curve]]) -> Chart | None:
    """A line for each trial, ending in a dot. The first is drawn heavier."""
    if not (drawn := [(scheme, curve) for scheme, curve in trials if curve]):
        return None
    with _axes("epoch", unit) as axes:
        for place, (scheme, curve) in reversed(list(enumerate(drawn))):
            epochs = _thinned(sorted(curve))
            weight: dict[str, Any] = {"lw": 0.7, "alpha": 0.55} if place else {"lw": 1.8}
            axes.plot(
                epochs,
                [curve[e] for e in epochs],
                ".-",
                markevery=[-1],
                color=_colour(scheme),
                label=scheme,
                **weight,
            )
        ends = [curve[max(curve)] for _, curve in drawn]
        top = max(max(curve.values()) for _, curve in drawn)
        span = 3 * (top - float(np.quantile(ends, 0.1))) or 1
        axes.set_ylim(
            max(top - span, axes.get_ylim()[0]), top + 0.05 * span
        )  # the first epochs would flatten the rest
        return _chart(title, axes)


def scatter(
    title: str,
    x_label: str,
    unit: str,
    points: Sequence[Point],
    reference: float | None = None,
    scores: Sequence[float] = (),
) -> Chart | None:
    """Trials that were stopped early are hollow. `reference` is a score without CSA.

    The vertical axis also spans `scores`, so that neighbouring charts can share it.
    """
    if not points:
        return None
    numbers = [point.x for point in points if not isinstance(point.x, str)]
    with _axes(x_label, unit) as axes:
        if len(numbers) < len(points):
            points = [point._replace(x=str(point.x)) for point in points]
            axes.xaxis.update_units(sorted({str(point.x) for point in points}, key=lambda x: (len(x), x)))
            axes.margins(x=0.15)
        elif min(numbers) > 0 and max(numbers) >= 10 * min(numbers):
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(
                LogLocator(subs=(1, 3) if max(numbers) < 1e3 * min(numbers) else (1,))
            )
            axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            axes.xaxis.set_minor_formatter(NullFormatter())
        for scheme, completed in sorted({(point.scheme, point.completed) for point in points}):
            xs, ys, *_ = zip(
                *(p for p in points if (p.scheme, p.completed) == (scheme, completed)), strict=True
            )
            colour = _colour(scheme)
            axes.plot(xs, ys, "o", color=colour, mfc=colour if completed else "none", ms=5, label=scheme)
        axes.update_datalim([(0, score) for score in scores], updatex=False)
        if reference is not None:
            axes.axhline(reference, color=_colour("none"), ls="--", lw=1, label="none")
        return _chart(title, axes)


def against_guide(
    title: str, x_label: str, y_label: str, points: Sequence[Sequence[float]], guide: str | None = None
) -> Chart | None:
    """A line within the unit square, with a "diagonal" if asked; or, with "zero", a cloud around that."""
    if not points:
        return None
    with _axes(x_label, y_label) as axes:
        is_cloud, colour = guide == "zero", _colour("history")
        axes.plot(
            *zip(*points, strict=True), "." if is_cloud else ".-", color=colour, alpha=0.45 if is_cloud else 1
        )
        if guide:
            axes.axline(
                (points[0][0], 0) if is_cloud else (0, 0),
                slope=int(not is_cloud),
                color="#8a94a0",
                ls="--",
                lw=1,
            )
        if not is_cloud:
            axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        return _chart(title, axes, legend=False)


def intervals(title: str, unit: str, rows: Sequence[tuple[str, str, Difference]]) -> Chart | None:
    """For each scheme and baseline: the mean difference, its interval, and the single pairs."""
    if not rows:
        return None
    with _axes(unit, "", size=(8.2, 0.9 + 0.42 * len(rows))) as axes:
        axes.axvline(0, color="#1d2530", lw=1)
        for place, (scheme, _, difference) in enumerate(rows):
            scale = difference.scale
            pairs, colour = scale * np.array(difference.pairs), _colour(scheme)
            axes.plot(pairs, place + np.linspace(0.16, 0.34, len(pairs)), ".", color=colour, alpha=0.45)
            axes.plot([scale * difference.low, scale * difference.high], [place, place], color=colour, lw=2.5)
            axes.plot(scale * difference.mean, place, "o", color=colour, ms=7)
        axes.set_yticks(range(len(rows)), [f"{scheme} - {baseline}" for scheme, baseline, _ in rows])
        axes.set_ylim(len(rows) - 0.4, -0.5)
        axes.grid(visible=False, axis="y")
        return _chart(title, axes, legend=False, wide=True)


@contextmanager
def _axes(x_label: str, y_label: str, size: tuple[float, float] = (3.8, 2.8)) -> Iterator[Axes]:
    with matplotlib.style.context(["default", STYLE]):
        axes = Figure(figsize=size, layout="constrained").subplots()
        axes.set(xlabel=x_label, ylabel=y_label)
        if x_label == "epoch":
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
        yield axes


def _chart(title: str, axes: Axes, legend: bool = True, wide: bool = False) -> Chart:
    figure = axes.get_figure(root=True)
    assert figure is not None
    if legend:
        handles, labels = axes.get_legend_handles_labels()
        once = dict(sorted(dict(zip(labels, handles, strict=True)).items()))
        figure.legend(once.values(), once, loc="outside upper center", ncols=3, handlelength=1.4)
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return Chart(title, f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}", wide)


def _colour(scheme: str) -> str:
    return COLOURS.get(scheme, OTHER_COLOUR)


def _thinned(epochs: list[int]) -> list[int]:
    return [*epochs[: -1 : math.ceil(len(epochs) / MOST_POINTS)], epochs[-1]]
