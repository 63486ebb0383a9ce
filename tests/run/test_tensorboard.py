import struct

import pytest
from tensorboardX.proto.event_pb2 import Event

import csa_dist
from csa_dist.run import tensorboard
from csa_dist.run.folder import RunFolder
from csa_dist.storage import Folder
from tests.waiting import wait_for


def scalars(run):
    """By tag, (epoch, value) from the run's one file of length-prefixed records."""
    (name,) = (run / "tensorboard").names()
    content, found = run.read(f"tensorboard/{name}"), {}
    while content:
        (length,) = struct.unpack_from("<Q", content)
        event, content = Event.FromString(content[12 : 12 + length]), content[16 + length :]
        for value in event.summary.value:
            found.setdefault(value.tag, []).append((event.step, value.simple_value))
    return found


def test_a_resumed_run_has_each_epoch_once(tmp_path):
    for epochs in (2, 3):
        csa_dist.train("demo", [f"train.epochs={epochs}"], out=tmp_path)
    found, records = scalars(Folder.at(tmp_path)), RunFolder(tmp_path).records()
    assert found["valid"] == [(line["epoch"], pytest.approx(line["valid"])) for line in records]
    assert len(records) == 3 and "attention_entropy/layer2" in found


def test_events_reach_an_object_store_while_the_run_goes_on(monkeypatch):
    monkeypatch.setattr(tensorboard, "WRITE_SECONDS", 0.05)
    run, records = Folder.at("memory://live-events"), [{"epoch": 1, "loss": 2.0, "valid": None}]
    with tensorboard.writing_events(run, records):
        wait_for((run / "tensorboard").names)
        records.append({"epoch": 2, "loss": 1.0})
        wait_for(lambda: scalars(run) == {"loss": [(1, 2.0), (2, 1.0)]}, seconds=10)
