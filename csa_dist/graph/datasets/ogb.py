"""OGB's raw layout: headerless CSV files, usually gzipped, under raw/ and split/NAME/; or binary ones."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from csa_dist.errors import InputError
from csa_dist.graph.adjacency import checked_ends
from csa_dist.graph.build import build_graph
from csa_dist.graph.datasets.ogb_binary import DATA, LABELS, names_in, read_array
from csa_dist.graph.edges.listing import Listing, number_column
from csa_dist.graph.graph import Graph
from csa_dist.graph.request import Request
from csa_dist.graph.row_space import MAX_NODES
from csa_dist.graph.splits import split_from_nodes
from csa_dist.quoting import quoted

BLOCK_BYTES = 4 << 20
RAW = ("num-node-list", "num-edge-list", "edge", "node-label", "node-feat", "edge-feat")
PARTS = ("train", "valid", "test")


def read_ogb(folder: Path, name: str, request: Request) -> Graph:
    """Read a node-property data set. Each folder under split/ becomes a split, in order of name."""
    if (folder / "raw" / DATA).is_file():
        return _read_binary(folder, name, request)
    raw = folder / "raw"
    *count_files, edge_file, label_file = (_find(raw, stem) for stem in RAW[:4])
    others = _others(raw, RAW)
    misnamed = [other for other in others if "feat" in other.lower() and "edge" not in other.lower()]
    optional = {
        "node-feat": _find_optional(raw, "node-feat", misnamed),
        "edge-feat": _find_optional(raw, "edge-feat", []),
    }
    request.remove_dropped(found := {stem: file for stem, file in optional.items() if file})
    feature_file = found.get("node-feat")
    num_nodes, num_edges = map(_read_count, count_files)
    if num_nodes > MAX_NODES:
        raise InputError(f"{count_files[0]} gives {num_nodes:,} nodes, and the limit is {MAX_NODES:,}.")
    labels = _read_rows(label_file, np.float32, num_nodes, count_files[0])
    splits = _read_splits(folder / "split", num_nodes)
    with ThreadPoolExecutor(2) as pool:  # gzip is serial, so the two large files are read side by side
        features = feature_file and pool.submit(
            _read_rows, feature_file, np.float32, num_nodes, count_files[0]
        )
        edges = _read_rows(edge_file, np.int32, num_edges, count_files[1], width=2)
        values = (
            _read_rows(found["edge-feat"], np.float32, num_edges, count_files[1])
            if "edge-feat" in found
            else None
        )
        listing = _listing(checked_ends(edges.T, num_nodes), values)
        return _built(listing, features.result() if features else None, labels, splits, others, name, request)


def _read_binary(folder: Path, name: str, request: Request) -> Graph:
    data = folder / "raw" / DATA
    counts, labels = (
        read_array(data, "num_nodes_list", np.int32),
        read_array(data.with_name(LABELS), "node_label", np.float32),
    )
    if counts.tolist() != [len(labels)]:
        raise InputError(f"{data} must hold one graph, with a node for each of the {len(labels):,} labels.")
    splits, stored = _read_splits(folder / "split", len(labels)), names_in(data)
    found = {key.replace("_", "-"): key for key in ("node_feat", "edge_feat") if key in stored}
    others = sorted({*stored} - {"num_nodes_list", "num_edges_list", "edge_index", *found.values()})
    request.remove_dropped(found)
    edges = checked_ends(read_array(data, "edge_index", np.int32), len(labels))
    arrays = {stem: read_array(data, key, np.float32) for stem, key in found.items()}
    return _built(
        _listing(edges, arrays.get("edge-feat")),
        arrays.get("node-feat"),
        labels,
        splits,
        others,
        name,
        request,
    )


def _listing(ends: tuple[np.ndarray, np.ndarray], values: np.ndarray | None) -> Listing:
    columns = (
        [] if values is None else [replace(number_column("edge-feat", values, len(ends[0])), is_named=False)]
    )
    return Listing(ends, columns, direction=False, count=False)


def _built(
    listing: Listing,
    features: np.ndarray | None,
    labels: np.ndarray,
    splits: np.ndarray | None,
    left_out: list[str],
    name: str,
    request: Request,
) -> Graph:
    notes = [f"Left out {quoted(left_out)}."] if left_out else []
    return build_graph(
        listing,
        features,
        labels,
        splits,
        name=name,
        notes=notes,
        task=request.task,
        directed=request.directed,
        like=request.like,
    )


def _find(folder: Path, stem: str) -> Path:
    if found := _find_optional(folder, stem, []):
        return found
    raise InputError(f"{folder / stem}.csv.gz is missing. OGB's layout needs it.")


def _find_optional(folder: Path, stem: str, misnamed: list[str]) -> Path | None:
    """A file may be absent only if nothing there could be it under another name."""
    found = next((path for end in (".csv.gz", ".csv") if (path := folder / f"{stem}{end}").is_file()), None)
    if misnamed and not found:
        raise InputError(f"{folder / stem}.csv.gz is missing. If {misnamed[0]} is meant, give it that name.")
    return found


def _others(folder: Path, stems: tuple[str, ...]) -> list[str]:
    known = {f"{stem}{end}" for stem in stems for end in (".csv.gz", ".csv")}
    return sorted(path.name for path in folder.glob("[!.]*") if path.name not in known)


def _read_count(path: Path) -> int:
    counts = _read_list(path)
    if len(counts) != 1 or counts[0] < 0:
        raise InputError(f"{path} must hold one count: csa-dist reads data sets of one graph.")
    return int(counts[0])


def _read_splits(folder: Path, num_nodes: int) -> np.ndarray | None:
    folders = sorted(path for path in folder.glob("[!._]*") if path.is_dir())
    if folders:
        return np.stack([_read_split(path, num_nodes) for path in folders])
    if any(word in path.name.lower() for path in folder.parent.rglob("*") for word in ("split", "train")):
        raise InputError(f"{folder}/NAME/train.csv.gz is missing. A split goes there, with valid and test.")
    return None


def _read_split(folder: Path, num_nodes: int) -> np.ndarray:
    files = [_find(folder, "train"), *(_find_optional(folder, p, _others(folder, PARTS)) for p in PARTS[1:])]
    return split_from_nodes(num_nodes, *(_read_list(file) if file else np.empty(0, int) for file in files))


def _read_list(path: Path) -> np.ndarray:
    return np.concatenate([np.empty((0, 1), np.int64), *_blocks(path, np.int64, width=1)])[:, 0]


def _read_rows(path: Path, dtype: type, count: int, count_file: Path, width: int | None = None) -> np.ndarray:
    """Stream a file into an array that grows in place, so that a wrong `count` allocates nothing."""
    rows: np.ndarray = np.empty((0, width or 1), dtype)
    filled = 0
    for block in _blocks(path, dtype, width):
        end = filled + len(block)
        if end > len(rows):
            rows.resize((max(end, min(2 * end, count)), block.shape[1]), refcheck=False)
        rows[filled:end] = block
        filled = end
    if filled != count:
        raise InputError(f"{path} has {filled:,} rows, but {count_file.name} says {count:,}.")
    return rows


def _blocks(path: Path, dtype: type, width: int | None) -> Iterator[np.ndarray]:
    try:
        with pa.input_stream(path) as stream:
            first_line = stream.read(BLOCK_BYTES).strip().partition(b"\n")[0]
        if not first_line:
            return
        names = [str(column) for column in range(width or first_line.count(b",") + 1)]
        with csv.open_csv(
            path,
            csv.ReadOptions(column_names=names, block_size=BLOCK_BYTES, use_threads=False),
            convert_options=csv.ConvertOptions(column_types=dict.fromkeys(names, pa.from_numpy_dtype(dtype))),
        ) as reader:
            for batch in reader:
                if dtype is not np.float32 and any(column.null_count for column in batch.columns):
                    raise InputError(f"{path} has an empty cell where a whole number is needed.")
                if len(batch):
                    yield batch.to_tensor(null_to_nan=dtype is np.float32).to_numpy()
    except OSError as error:
        raise InputError(f"{path} is truncated or damaged ({error}). Copy or download it again.") from error
    except pa.ArrowInvalid as error:
        raise InputError(
            f"{path} is not in OGB's layout, which is comma-separated numbers with no header: {error!s:.300}"
        ) from error
