"""How much of a remote file without an index a rank downloads."""

import pickle

import pytest

import fasttfr

pytestmark = pytest.mark.filterwarnings("ignore:.*have no index")


def upload(bucket, tmp_path, records, size):
    with fasttfr.Writer(tmp_path / "a") as writer:
        for number in range(records):
            writer.write({"id": number, "blob": bytes(size)})
    data = (tmp_path / "a").read_bytes()
    return bucket.upload({"a.tfrecord": data}, "in") + "/a.tfrecord", len(data)


def downloaded(bucket, read):
    before = bucket.server.sent
    result = read()
    return result, bucket.server.sent - before


@pytest.mark.parametrize(("rank", "shuffle"), [(0, False), (1, 7), (2, True)])
@pytest.mark.parametrize("size", [10_000, 50_000])
def test_a_quarter_costs_under_half(bucket, tmp_path, rank, shuffle, size):
    url, total = upload(bucket, tmp_path, 40, size)
    options, costs = {"rank": rank, "world_size": 4, "shuffle": shuffle}, []
    stream, opening = downloaded(bucket, lambda: fasttfr.Stream(url, **options, **bucket.access))
    local = fasttfr.Stream(tmp_path / "a", **options)
    for epoch in range(3):
        for each in (stream, local):
            each.set_epoch(epoch)
        ids, cost = downloaded(bucket, lambda: [row["id"] for row in stream])  # noqa: B023
        if shuffle is True:  # which reads a local file in another order
            assert len({int(each[0]) for each in ids}) == 10
        else:
            assert ids == [row["id"] for row in local]
        costs.append(cost)
        stream = pickle.loads(pickle.dumps(stream))  # as a DataLoader's worker gets it
    assert opening + costs[0] <= total / 2
    assert total / 4.1 < min(costs) <= max(costs[1:]) <= min(costs[0], total / 3.9)


def test_small_records_are_passed_over_once_in_a_few_requests(bucket, tmp_path):
    url, total = upload(bucket, tmp_path, 20_000, 50)
    stream, requests = fasttfr.Stream(url, rank=1, world_size=4, **bucket.access), []
    bucket.server.intercept = requests.append
    with pytest.warns(UserWarning, match="fasttfr index"):
        assert len(list(stream)) == 5000
    assert len(requests) < 60
    assert downloaded(bucket, lambda: list(stream))[1] < total / 3.9


def test_kept_offsets_are_not_used_for_another_file(bucket, tmp_path):
    url, _ = upload(bucket, tmp_path, 8, 10_000)
    stream = fasttfr.Stream(url, rank=1, world_size=4, **bucket.access)
    assert len(list(stream)) == 2
    upload(bucket, tmp_path, 12, 10_000)
    with pytest.raises(fasttfr.DatasetError, match="has been replaced"):
        list(stream)
