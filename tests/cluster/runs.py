"""One short run on S3, and the unbroken one-worker run that it must end like."""

import re

import torch
from safetensors.torch import load

from csa_dist.run.folder import RunFolder
from tests.cluster.s3 import BUCKET
from tests.model_files import model_tensors
from tests.waiting import wait_for

GRAPH = f"{BUCKET}/graphs/demo"
STEPS = 9  # four and a half epochs, so that history is written, read and rewritten
SETTINGS = [f"data.source={GRAPH}", f"train.max_steps={STEPS}", "train.batch_size=1001"]


def submission(out, *settings):
    """A checkpoint at every step makes the run slow enough to interrupt."""
    slow = ["cluster.workers=2", "checkpoint.every_seconds=0"]
    return ["submit", "--", "train", "demo", *SETTINGS, *slow, *settings, "--out", out]


def wait_for_step(submitter, out, step):
    """Until a checkpoint at or past `step` is committed."""

    def reached():
        ended = submitter.poll() is not None
        if max(RunFolder(out).checkpoints.steps(), default=0) >= step:
            return True
        assert not ended, submitter.communicate()[0]
        return False

    wait_for(reached, every=0.25)


def job_id(process):
    return re.match(r"Submitted (\S+)", process.stdout.readline())[1]


def final_tensors(out):
    run = RunFolder(out)
    last = run.checkpoints.folder / f"step-{STEPS:09}"
    files = {name: load(last.read(name)) for name in last.names() if "history" in name}
    files["model"] = model_tensors(run.folder.read("model.safetensors"))
    return {f"{name}/{key}": value for name, tensors in files.items() for key, value in tensors.items()}


def assert_same_run(out, reference):
    found, expected = RunFolder(out), RunFolder(reference)
    assert found.result().steps == STEPS
    assert abs(found.result().final_loss - expected.result().final_loss) < 1e-5
    assert [line["step"] for line in found.records()] == [line["step"] for line in expected.records()]
    tensors, expected_tensors = final_tensors(out), final_tensors(reference)
    assert tensors.keys() == expected_tensors.keys() and len(tensors) > 64
    for name, tensor in tensors.items():
        tolerance = 2e-3 if tensor.dtype == torch.float16 else 1e-4  # history is kept in half precision
        torch.testing.assert_close(
            tensor, expected_tensors[name], atol=tolerance, rtol=tolerance, equal_nan=True
        )
