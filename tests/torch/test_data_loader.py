"""Stream and Dataset in the stock DataLoader."""

import copy
import gc
import pickle
import weakref

import pytest
from record_support import ids, write_ids, write_rows

import fasttfr

torch = pytest.importorskip("torch")
DataLoader = torch.utils.data.DataLoader

pytestmark = pytest.mark.filterwarnings(
    "ignore:This DataLoader will create", "ignore:.*use of fork"
)


def batches(dataset, method="fork", workers=3, **options):
    loader = DataLoader(dataset, 4, num_workers=workers, multiprocessing_context=method, **options)
    return [batch["id"].tolist() for batch in loader]


def joined(parts):
    return [item for part in parts for item in part]


@pytest.mark.parametrize("per_shard", [25, 4])
@pytest.mark.parametrize(
    ("even", "counts", "distinct"), [(None, [3, 4], 25), ("drop", [3, 3], 24), ("auto", [4, 4], 25)]
)
def test_even_gives_ranks_equally_many_batches(tmp_path, per_shard, even, counts, distinct):
    write_ids(tmp_path, 25, per_shard)
    ranks = [
        batches(fasttfr.torch.Stream(tmp_path, "auto", shuffle=True, even=even, **place))
        for place in ({"rank": 0, "world_size": 2}, {"rank": 1, "world_size": 2})
    ]
    assert list(map(len, ranks)) == counts
    assert len(set(joined(joined(ranks)))) == distinct


def test_each_epoch_has_its_own_order(tmp_path):
    stream = fasttfr.torch.Stream(write_ids(tmp_path, 40), "auto", shuffle=True)
    orders = []
    for epoch in (0, 1, 0):
        stream.set_epoch(epoch)
        orders.append(joined(batches(stream)))
    assert orders[0] == orders[2] != orders[1]
    assert sorted(orders[1]) == list(range(40))


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("workers", [1, 3])
def test_each_pass_is_the_next_epoch_in_all_workers(tmp_path, workers, persistent):
    stream, twin = (
        fasttfr.torch.Stream(write_ids(tmp_path / name, 40), "auto", shuffle=True) for name in "ab"
    )
    loader = DataLoader(stream, 4, num_workers=workers, persistent_workers=persistent)
    orders = []
    for epoch in range(3):
        torch.manual_seed(0)  # which gives the workers the same seeds again
        orders.append([batch["id"].tolist() for batch in loader])
        twin.set_epoch(epoch)
        assert orders[-1] == batches(twin, workers=workers)
    assert orders[0] != orders[1] != orders[2]
    twin.set_epoch(3)
    assert [ids(stream), batches(stream, workers=2)] == [ids(twin), batches(twin, workers=2)]


def test_a_pass_does_not_keep_the_callers_loader_and_workers_alive(tmp_path):
    def train():
        stream = fasttfr.torch.Stream(write_ids(tmp_path, 8), "auto")
        loader = DataLoader(stream, 4, num_workers=1, persistent_workers=True)
        assert len(list(loader)) == len(loader) == 2
        assert len(ids(stream)) == 8
        return weakref.ref(loader)

    gc.disable()
    try:
        assert train()() is None
    finally:
        gc.enable()


def test_more_workers_than_records(tmp_path):
    assert batches(fasttfr.torch.Stream(write_ids(tmp_path, 2), "auto")) == [[0], [1]]


def test_the_rank_may_come_from_the_environment(tmp_path, monkeypatch):
    stream = fasttfr.torch.Stream(write_ids(tmp_path, 5))
    assert len(stream) == 5
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert (len(stream), ids(stream)) == (3, [2, 3, 4])
    assert ids(fasttfr.torch.Stream(tmp_path, rank=0, world_size=2)) == [0, 1]
    with pytest.raises(ValueError, match="both rank and world_size"):
        fasttfr.torch.Stream(tmp_path, rank=0)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda item: pickle.loads(pickle.dumps(item))])
def test_a_copy_has_its_own_epoch(tmp_path, clone):
    stream = fasttfr.torch.Stream(write_ids(tmp_path, 40), shuffle=True)
    stream.set_epoch(3)
    twin, order = clone(stream), ids(stream)
    stream.set_epoch(4)
    assert ids(twin) == order != ids(stream)


@pytest.mark.parametrize(("method", "workers"), [("fork", 3), ("spawn", 1)])
def test_a_dataset_with_a_distributed_sampler(tmp_path, method, workers):
    dataset = fasttfr.Dataset(write_ids(tmp_path, 28, per_shard=4), "auto")
    assert dataset[0] == {"id": 0}
    samplers = [torch.utils.data.DistributedSampler(dataset, 2, rank) for rank in range(2)]
    found = [joined(batches(dataset, method, workers, sampler=sampler)) for sampler in samplers]
    assert found == list(map(list, samplers))
    assert sorted(joined(found)) == list(range(28))


@pytest.mark.filterwarnings("error")
def test_rows_collate_to_tensors_of_their_own_type(tmp_path):
    with fasttfr.ShardWriter(tmp_path, {"raw": fasttfr.RawFeature([2], "float64")}) as writer:
        writer.write_batch({"f": [0.5], "v": torch.ones(1, 3), "s": ["a"], "raw": [[0.1, 0.2]]})
    (batch,) = DataLoader(fasttfr.Dataset(tmp_path, "auto"))
    assert [batch[key].dtype for key in ("f", "v", "raw")] == [torch.float32] * 2 + [torch.float64]
    assert (batch["v"].shape, list(batch["s"])) == ((1, 3), [b"a"])


def test_damage_in_a_worker_names_its_place(tmp_path):
    path = write_rows(tmp_path / "a", [{"id": 0}, {"id": 1}])
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    with pytest.raises(fasttfr.CorruptRecordError, match="record 1 at offset 31: its payload"):
        batches(fasttfr.Dataset(path), workers=1)
