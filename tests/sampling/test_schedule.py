import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from csa_dist.sampling import Schedule, owned_shards, shard_nodes


@given(st.integers(1, 700), st.integers(1, 200), st.integers(1, 9), st.sampled_from([0.0, 0.625]))
def test_workers_share_out_the_same_batches(nodes, batch_size, workers, resting_share):
    train_nodes = np.arange(nodes, dtype=np.int32) * 3
    schedule = Schedule(train_nodes, batch_size, seed=1, resting_share=resting_share)
    whole, parts = schedule.epoch(2), [schedule.epoch(2, rank, workers) for rank in range(workers)]
    assert sorted(np.concatenate([*whole.batches, whole.resting])) == list(train_nodes)
    assert whole.batch_sizes.max() <= batch_size and np.ptp(whole.batch_sizes) <= 1
    for step, batch in enumerate(whole.batches):
        assert sorted(np.concatenate([part.batches[step] for part in parts])) == list(batch)
        assert len(batch) == whole.batch_sizes[step]
    for rank, part in enumerate(parts):
        owned = np.concatenate([shard_nodes(train_nodes, shard) for shard in owned_shards(rank, workers)])
        assert np.isin(np.concatenate(part.batches), owned).all()


def test_products_epoch_is_even_across_eight_workers():
    schedule = Schedule(np.arange(196_615, dtype=np.int32), 512, seed=0)
    assert schedule.steps_per_epoch == 385
    sizes = [len(batch) for rank in range(8) for batch in schedule.epoch(0, rank, 8).batches]
    assert 62 <= min(sizes) <= max(sizes) <= 65


def test_the_order_changes_with_epoch_and_seed():
    nodes = np.arange(5000, dtype=np.int32)
    firsts = [
        set(Schedule(nodes, 100, seed).epoch(epoch).batches[0]) for seed, epoch in [(0, 0), (0, 1), (1, 0)]
    ]
    assert len(firsts[0] & firsts[1]) < 15 and len(firsts[0] & firsts[2]) < 15


def test_every_node_of_a_tiny_graph_gets_its_turn_as_a_seed():
    schedule = Schedule(np.arange(87, dtype=np.int32), None, seed=0, resting_share=0.625)
    assert len(np.unique([schedule.epoch(epoch).batches[0] for epoch in range(60)])) == 87
