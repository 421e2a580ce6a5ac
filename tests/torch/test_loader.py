"""The loader of tensors, and resuming a Stream in torchdata's loader."""

import json
import pickle
from itertools import islice

import pytest
from loader_support import TRAINING, described, labels_of, numbered, threads
from object_support import save_coco, save_pictures
from record_support import write_ids

import fasttfr

torch = pytest.importorskip("torch")

pytestmark = pytest.mark.filterwarnings(
    "ignore:This DataLoader will create", "ignore:.*use of fork", "ignore:'set_vital'"
)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_batches_are_those_of_numpy():
    batches = list(fasttfr.torch.ImageLoader(numbered(), **TRAINING))
    assert [each.dtype for each in batches[0]] == [torch.uint8, torch.int64]
    assert described(batches) == described(fasttfr.ImageLoader("numbered", **TRAINING))


def test_objects_are_lists_of_tensors():
    fasttfr.write_images(save_pictures(), "out", annotations=save_coco(), shuffle=False)
    [(_, objects)] = fasttfr.torch.ImageLoader("out", size=8, batch_size=3, target="objects")
    assert [boxes.shape for boxes in objects["boxes"]] == [(2, 4), (1, 4), (0, 4)]
    assert torch.cat(objects["labels"]).tolist() == [2, 1, 1]


def test_the_rank_comes_from_the_environment_unless_it_is_given(monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert labels_of(fasttfr.torch.ImageLoader(numbered())) == list(range(25, 50))
    assert len(fasttfr.torch.ImageLoader("numbered", rank=0, world_size=1)) == 50


def test_leaving_the_loop_stops_the_threads_and_keeps_the_place():
    before, loader = threads(), fasttfr.torch.ImageLoader(numbered(), **TRAINING)
    first = described(islice(loader, 3))
    assert threads() <= before
    loader.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    assert first + described(loader) == described(fasttfr.ImageLoader("numbered", **TRAINING))


def ids_of(batches):
    return [batch["id"].tolist() for batch in batches]


@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize("workers", [3, 4])
def test_with_a_batch_size_the_len_of_a_data_loader_is_right(workers, drop_last):
    stream = fasttfr.torch.Stream(write_ids("rows", 100, 30), "auto", shuffle=True, batch_size=16)
    loader = torch.utils.data.DataLoader(stream, 16, num_workers=workers, drop_last=drop_last)
    batches = ids_of(loader)
    assert len(batches) == len(loader) == 7 - drop_last
    assert len({n for batch in batches for n in batch}) == (96 if drop_last else 100)


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize(("workers", "persistent"), [(0, False), (2, False), (2, True)])
def test_a_stateful_data_loader_goes_on_from_any_batch(compression, workers, persistent):
    stateful = pytest.importorskip("torchdata.stateful_dataloader").StatefulDataLoader
    source = write_ids("rows", 37, 10, compression=compression)

    def opened():
        stream = fasttfr.torch.Stream(source, "auto", shuffle=5, rank=1, world_size=2)
        return stream, stateful(stream, 4, num_workers=workers, persistent_workers=persistent)

    (stream, loader), states, batches = opened(), [], []
    stream.set_epoch(2)
    for batch in loader:
        batches += ids_of([batch])
        states.append(pickle.dumps(loader.state_dict()))
    stream.set_epoch(3)
    following = ids_of(loader)
    assert following != batches
    for done, state in enumerate(states, 1):
        stream, loader = opened()
        loader.load_state_dict(pickle.loads(state))
        if done % 2:
            stream.set_epoch(2)
        assert ids_of(loader) == batches[done:]
        if done % 3:
            stream.set_epoch(3)
        assert ids_of(loader) == following


@pytest.mark.parametrize("workers", [1, 2])
def test_a_stream_that_workers_read_has_no_state_of_its_own(workers):
    stream = fasttfr.torch.Stream(write_ids("rows", 20), "auto")
    list(islice(stream, 3))
    state = stream.state_dict()
    loader = torch.utils.data.DataLoader(stream, num_workers=workers)
    assert len(list(loader)) == 20
    with pytest.raises(RuntimeError, match="StatefulDataLoader"):
        stream.state_dict()
    stream.load_state_dict(state)
    with pytest.raises(ValueError, match="StatefulDataLoader"):
        list(loader)
