"""A run's records as TensorBoard events, in RUN/tensorboard. metrics.jsonl is the record that counts."""

import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from csa_dist.errors import RunError
from csa_dist.storage import Folder
from csa_dist.training.state import EpochRecord

FOLDER = "tensorboard"
WRITE_SECONDS = 10.0


@contextmanager
def writing_events(run: Folder, records: list[EpochRecord], enabled: bool = True) -> Iterator[None]:
    """Follow the growing `records` from a thread, so that no epoch waits for it."""
    if not enabled:
        yield
        return
    done = threading.Event()
    writer = threading.Thread(target=_follow, args=(run, records, done), daemon=True)
    writer.start()
    try:
        yield
    finally:
        done.set()
        writer.join(timeout=WRITE_SECONDS)


def _follow(run: Folder, records: list[EpochRecord], done: threading.Event) -> None:
    last = done.wait(WRITE_SECONDS)
    from tensorboardX.event_file_writer import EventsWriter
    from tensorboardX.proto.event_pb2 import Event

    with suppress(OSError, RunError), tempfile.TemporaryDirectory() as scratch:
        run.remove(FOLDER)  # a resumed run may have gone back to an earlier epoch
        local = Path(run.file(FOLDER) if run.is_local else scratch)
        local.mkdir(exist_ok=True)
        events, written, uploaded = EventsWriter(str(local / "events")), 0, 0
        while True:
            for record in records[written:]:
                values = [{"tag": tag, "simple_value": value} for tag, value in _scalars(record)]
                events.write_event(
                    Event(wall_time=time.time(), step=record["epoch"], summary={"value": values})
                )
                written += 1
            events.flush()
            if not run.is_local and uploaded < written:
                with suppress(OSError, RunError):  # the next round tries again
                    for file in local.iterdir():
                        (run / FOLDER).write(file.name, file.read_bytes())
                    uploaded = written
            if last:
                break
            last = done.wait(WRITE_SECONDS)
        events.close()


def _scalars(record: EpochRecord) -> Iterator[tuple[str, float]]:
    for name, value in list(record.items()):
        if isinstance(value, list):
            yield from ((f"{name}/layer{n}", each) for n, each in enumerate(value, 1) if each is not None)
        elif value is not None and name not in ("epoch", "step"):
            yield name, value
