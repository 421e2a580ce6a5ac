"""Order, lengths and ranks."""

import copy
import os
import pickle

import pytest
from loader_support import TRAINING, described, labels_of, numbered
from pictures import jpeg
from reading_support import records

import fasttfr
from fasttfr import ImageLoader


@pytest.fixture
def source():
    return numbered()


def test_the_same_seed_gives_the_same_batches_for_any_workers(source):
    def epochs(**options):
        loader = ImageLoader(source, **TRAINING | options)
        return [described(loader) for _ in range(2)]

    first, second = epochs(workers=1)
    assert epochs(workers=16) == epochs(workers=3) == [first, second]
    assert first != second and first != epochs(seed=6)[0]


def test_a_crop_depends_on_the_record_and_not_on_its_place(source):
    def pictures(*loaders):
        batches = (batch for loader in loaders for batch in loader)
        return {n: x.tobytes() for images, ns in batches for n, x in zip(ns, images, strict=True)}

    other = TRAINING | {"batch_size": 7, "shuffle": False, "world_size": 2}
    ranks = [ImageLoader(source, rank=rank, **other) for rank in range(2)]
    assert pictures(*ranks) == pictures(ImageLoader(source, **TRAINING))


def test_each_pass_is_the_next_epoch_unless_it_is_set(source):
    loader = ImageLoader(source, **TRAINING)
    passes = [described(loader) for _ in range(3)]
    loader.set_epoch(1)
    assert [described(loader), described(loader)] == passes[1:]
    loader.set_epoch(0)
    next(iter(loader))
    assert described(loader) == passes[1]


def test_the_order_is_that_of_a_stream_and_of_read_images(source):
    options = {"shuffle": True, "seed": 2}
    order = [row["label"] for row in fasttfr.Stream(source, "auto", **options)]
    assert labels_of(ImageLoader(source, **options)) == order
    assert labels_of(fasttfr.read_images(source, **options)) == order


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize(("even", "total"), [(None, 50), ("drop", 48), ("pad", 51), ("auto", 51)])
def test_ranks_share_the_records(compression, even, total):
    source = numbered(compression=compression)
    ranks = [ImageLoader(source, rank=n, world_size=3, even=even, **TRAINING) for n in range(3)]
    for _ in range(2):
        passes = [list(loader) for loader in ranks]
        seen = [label for batches in passes for label in labels_of(batches)]
        assert (len(seen), len(set(seen))) == (total, min(total, 50))
        assert list(map(len, passes)) == list(map(len, ranks))


@pytest.mark.parametrize("shuffle", [False, True, 7])
def test_training_is_padded_and_evaluation_is_not(source, shuffle):
    options = {"size": 4, "batch_size": 4, "world_size": 3, "target": "index", "shuffle": shuffle}
    ranks = [labels_of(ImageLoader(source, rank=rank, **options)) for rank in range(3)]
    assert list(map(len, ranks)) == [17 if shuffle else 16, 17, 17]
    assert sorted(n for own in ranks for n in own) == [-1] * bool(shuffle) + list(range(50))


def test_the_epoch_may_be_set_after_the_iterator_is_made(source):
    loader = ImageLoader(source, **TRAINING)
    passes = [described(loader) for _ in range(4)]
    batches = iter(loader)
    loader.sampler.set_epoch(2)
    assert [described(batches), described(loader)] == passes[2:]


@pytest.mark.parametrize("batch_size", [None, 1, 7, 25, 64])
@pytest.mark.parametrize("drop_remainder", [False, True])
def test_len_is_exact(source, batch_size, drop_remainder):
    loader = ImageLoader(source, batch_size=batch_size, drop_remainder=drop_remainder)
    assert len(loader) == sum(1 for _ in loader)


def test_len_counts_frames():
    source = records({"camera": [jpeg()] * (2 + n), "label": n} for n in range(3))
    loader = ImageLoader(source, batch_size=2)
    assert (len(loader), labels_of(loader)) == (5, [0, 0, 1, 1, 1, 2, 2, 2, 2])
    with pytest.raises(fasttfr.DatasetError, match="ranks cannot share"):
        len(ImageLoader(source, world_size=2))


def test_frames_after_single_pictures_are_an_error():
    source = records([{"image": jpeg()}, {"image": [jpeg()] * 2}])
    with pytest.raises(fasttfr.DatasetError, match="record 1 has 2 frames"):
        list(ImageLoader(source))


def test_an_empty_source_gives_nothing():
    loader = ImageLoader(records([]), **TRAINING)
    assert (len(loader), list(loader)) == (0, [])


def test_a_batch_stays_valid_after_later_ones(source):
    kept = list(ImageLoader(source, **TRAINING))
    assert described(kept) == described(ImageLoader(source, **TRAINING))


def test_two_passes_may_run_at_once(source):
    loader, alone = ImageLoader(source, **TRAINING), ImageLoader(source, **TRAINING)
    together = zip(*zip(iter(loader), iter(loader), strict=True), strict=True)
    assert list(map(described, together)) == [described(alone), described(alone)]


def test_a_copy_goes_on_by_itself(source):
    loader = ImageLoader(source, **TRAINING)
    list(loader)
    twins = [pickle.loads(pickle.dumps(loader)), copy.deepcopy(loader), copy.copy(loader)]
    assert list(map(described, twins)) == [described(loader)] * 3


@pytest.mark.posix
def test_a_pipe_is_refused():
    reading, writing = os.pipe()
    refused = pytest.raises(fasttfr.DatasetError, match="is a pipe")
    with open(reading, "rb"), open(writing, "wb"), refused:
        ImageLoader(f"/dev/fd/{reading}")
