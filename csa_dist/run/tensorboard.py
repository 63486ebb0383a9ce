"""A run's records as TensorBoard events, in RUN/tensorboard. metrics.jsonl is the record that counts."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tensorboardX import SummaryWriter

from csa_dist.errors import RunError
from csa_dist.storage import Folder
from csa_dist.training.state import EpochRecord, scalars

FOLDER = "tensorboard"
WRITE_SECONDS = 10.0


@contextmanager
def writing_events(run: Folder, records: list[EpochRecord]) -> Iterator[None]:
    """Follow the growing `records` from a thread, so that no epoch waits for it."""
    done = threading.Event()
    writer = threading.Thread(target=_follow, args=(run / FOLDER, records, done), daemon=True)
    writer.start()
    try:
        yield
    finally:
        done.set()
        writer.join(timeout=2)  # after a failure, other workers are waiting to hear of it
    writer.join(timeout=WRITE_SECONDS)


def _follow(folder: Folder, records: list[EpochRecord], done: threading.Event) -> None:
    with suppress(OSError, RunError), tempfile.TemporaryDirectory() as scratch:
        for name in folder.names():  # a resumed run may have gone back to an earlier epoch
            if name.startswith("events.out.tfevents."):
                folder.remove(name)
        local, written, last = Path(folder.path if folder.is_local else scratch), 0, False
        uploaded = dict[Path, int]()
        with SummaryWriter(str(local)) as events:
            while not last:
                last = done.wait(WRITE_SECONDS)
                for record in records[written:]:
                    for tag, value in scalars(record).items():
                        events.add_scalar(tag, value, record["epoch"])
                    written += 1
                events.close() if last else events.flush()
                if not folder.is_local:
                    _upload(local, folder, uploaded)


def _upload(local: Path, folder: Folder, sizes: dict[Path, int]) -> None:
    for file in local.iterdir():
        if len(content := file.read_bytes()) > sizes.get(file, 0):
            with suppress(OSError, RunError):  # the next round tries again
                folder.write(file.name, content)
                sizes[file] = len(content)
