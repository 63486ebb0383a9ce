"""Searches and comparisons that run in this process, and models that go wrong on purpose."""

import os

from csa_dist import ops
from csa_dist.config import load_config
from csa_dist.devices.group import Group
from csa_dist.models.gat import Gat
from csa_dist.search.trial import run_trial

RECIPE = {
    "model": {"heads": 2, "width": 8, "dropout": 0.2},
    "train": {"epochs": 12, "batch_size": None, "learning_rate": 0.05},
}
SPACE = {
    "csa.scheme": ["none", "identity", "history"],
    "csa.layers": [[1], [2], [1, 2]],
    "csa.weight": {"low": 0.05, "high": 2, "log": True},
}


def quick_config(*overrides):
    return load_config(RECIPE, overrides)


def last_report(trial, graph, rungs=()):
    *_, last = run_trial(trial, graph, Group(), list(rungs))
    return last


def drain(feed, outcome):
    while trial := feed.next_trial():
        feed.finish(outcome(trial))


class Raising(Gat):
    """In a trial, and not yet in the check before it."""

    def readout(self, x):
        return self.fail() if ops.backend_for(x) == "cpu" else x

    def fail(self):
        raise ValueError("no such luck")


class Crashing(Raising):
    def fail(self):
        os._exit(1)
