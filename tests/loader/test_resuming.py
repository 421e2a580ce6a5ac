"""Going on in the middle of an epoch."""

import json
import shutil
from itertools import islice
from pathlib import Path

import pytest
from loader_support import TRAINING, described, labels_of, numbered
from pictures import jpeg
from reading_support import flip_byte, records
from record_support import ids, run_python, write_ids

import fasttfr
from fasttfr import ImageLoader, Stream


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_a_new_process_gives_exactly_the_remaining_batches(tmp_path, compression):
    source, cases, expected = numbered(compression=compression), [], []
    places = [{}] + [{"rank": rank, "world_size": 3} for rank in range(3)]
    for options in (TRAINING | p | {"shuffle": s} for p in places for s in (False, True, 7)):
        loader, states, batches = ImageLoader(source, **options), [], []
        list(loader)
        states.append(loader.state_dict())
        for batch in loader:
            batches += described([batch])
            states.append(loader.state_dict())
        following = described(loader)
        cases += [(options, state) for state in states]
        expected += [[batches[done:], following] for done in range(len(batches))]
        ends_last = options["shuffle"] or options.get("rank") != 0
        expected += [[following, described(loader)] if ends_last else [[], following]]
    Path("cases.json").write_text(json.dumps(cases))
    code = """
        import json, fasttfr
        from loader_support import described
        for options, state in json.load(open("cases.json")):
            loader = fasttfr.ImageLoader("numbered", workers=3, **options)
            loader.load_state_dict(state)
            print(json.dumps([described(loader), described(loader)]))
    """
    assert list(map(json.loads, run_python(code, tmp_path).stdout.splitlines())) == expected
    assert max(len(json.dumps(state)) for _, state in cases) < 1000


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("shuffle", [False, True, 1, 6])
@pytest.mark.parametrize("place", [{}, {"rank": 2, "world_size": 3, "even": "pad"}])
def test_a_stream_goes_on_from_any_row(compression, shuffle, place):
    source = write_ids("rows", 40, 9, compression=compression)
    stream = Stream(source, shuffle=shuffle, **place)
    stream.set_epoch(3)
    states, order = [stream.state_dict()], []
    for row in stream:
        order += ids([row])
        states.append(json.loads(json.dumps(stream.state_dict())))
    assert (stream.state_dict()["epoch"], stream.state_dict()["done"]) == (4, 0)
    following = ids(stream)
    for done, state in enumerate(states):
        resumed = Stream(source, shuffle=shuffle, **place)
        resumed.load_state_dict(state)
        assert [ids(resumed), ids(resumed)] == [order[done:], following]


@pytest.mark.parametrize("shuffle", [False, True, 7])
@pytest.mark.parametrize("saving", [0, 2])
def test_the_state_of_any_rank_resumes_every_rank(shuffle, saving):
    source = numbered()
    ranks = [TRAINING | {"shuffle": shuffle, "rank": n, "world_size": 3} for n in range(3)]
    loaders = [ImageLoader(source, **options) for options in ranks]
    whole = [[described(loader), described(loader)] for loader in loaders]
    for steps in (1, 4):  # without a shuffle, rank 0 has four batches and the others five
        state = state_after(ImageLoader(source, **ranks[saving]), steps)
        for options, (first, second) in zip(ranks, whole, strict=True):
            loader = ImageLoader(source, **options)
            loader.load_state_dict(state)
            assert [described(loader), described(loader)] == [first[steps:], second]


@pytest.mark.parametrize("options", [{}, {"drop_remainder": True}, {"batch_size": None}])
def test_the_last_batch_ends_the_epoch(options):
    loader = ImageLoader(numbered(), **TRAINING | options)
    for epoch, steps in enumerate([len(loader) - 1, len(loader)]):
        state = state_after(loader, steps)
        assert (state["epoch"], bool(state["done"])) == [(0, True), (2, False)][epoch]


def test_a_buffer_that_is_bounded_by_bytes_is_replayed(monkeypatch):
    monkeypatch.setattr("fasttfr._records.order.BUFFER_BYTES", 900)
    source = records({"id": n, "text": "x" * (n * 37 % 200)} for n in range(60))
    fasttfr.rewrite(source, "shuffled", shuffle=True)
    stream = Stream("shuffled", shuffle=True)
    order = ids(stream)
    for done in range(0, 60, 7):
        stream.set_epoch(0)
        list(islice(stream, done))
        stream.load_state_dict(stream.state_dict())
        assert ids(stream) == order[done:]


def state_after(loader, batches):
    list(islice(loader, batches))
    return loader.state_dict()


def test_a_resumed_pass_can_be_resumed():
    source = numbered()
    whole, state = described(ImageLoader(source, **TRAINING)), None
    for _ in range(3):
        loader = ImageLoader(source, **TRAINING)
        loader.load_state_dict(state or loader.state_dict())
        state = state_after(loader, 2)
    loader.load_state_dict(state)
    assert described(loader) == whole[6:]


def test_set_epoch_keeps_a_state_of_that_epoch_only():
    source = numbered()
    fresh = ImageLoader(source, **TRAINING)
    epochs = [described(fresh), described(fresh)]
    state = state_after(ImageLoader(source, **TRAINING), 5)
    for epoch, expected in enumerate([epochs[0][5:], epochs[1]]):
        fresh.load_state_dict(state)
        fresh.set_epoch(epoch)
        assert described(fresh) == expected


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_pictures_before_the_state_are_not_decoded(compression, monkeypatch):
    source, options = numbered(compression=compression), TRAINING | {"size": None}
    options["random_crop"] = False
    loader, decoded = ImageLoader(source, **options), []
    loader.load_state_dict(state_after(loader, 11))
    decode = fasttfr._loader.records.decode
    monkeypatch.setattr(
        "fasttfr._loader.records.decode", lambda *given: decoded.append(1) or decode(*given)
    )
    assert len(labels_of(loader)) == len(decoded) == 6


def test_records_long_before_the_state_are_not_read():
    stream = Stream(write_ids("rows", 40), shuffle=3)
    order = ids(stream)
    stream.set_epoch(0)
    state = state_after(stream, 30)
    flip_byte(next(Path("rows").glob("*.tfrecord")), 20)
    stream = Stream("rows", shuffle=3)
    stream.load_state_dict(state)
    assert ids(stream) == order[30:]


def test_a_state_fits_a_moved_dataset_and_other_workers():
    loader = ImageLoader(numbered(), workers=1, **TRAINING)
    whole, state = described(loader), state_after(ImageLoader("numbered", **TRAINING), 3)
    moved = ImageLoader(shutil.move("numbered", "moved"), workers=5, **TRAINING)
    moved.load_state_dict(state)
    assert described(moved) == whole[3:]


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 6},
        {"shuffle": True},
        {"batch_size": 5},
        {"size": 9},
        {"flip": False},
        {"random_crop": (0.5, 1)},
        {"dtype": "float32"},
        {"world_size": 2},
        {"drop_remainder": True},
        {"shape": (4, 4, 3)},
        {"target": ["label"]},
    ],
)
def test_other_options_are_refused(change):
    state = ImageLoader(numbered(), **TRAINING).state_dict()
    with pytest.raises(ValueError, match=f"taken with {next(iter(change))}="):
        ImageLoader("numbered", **TRAINING | change).load_state_dict(state)


@pytest.mark.parametrize("kind", [ImageLoader, Stream])
def test_other_data_is_refused(kind):
    folders = numbered("a"), numbered("b", per_shard=13)
    files = [records([{"image": jpeg(), "label": n}], f"{n}.tfrecord") for n in range(2)]
    for first, second in (folders, files):
        with pytest.raises(ValueError, match="other records"):
            kind(second).load_state_dict(kind(first).state_dict())


def test_what_is_not_such_a_state_is_refused():
    loader = ImageLoader(numbered())
    state = loader.state_dict()
    for wrong in ({}, None, state | {"version": 2}, state | {"options": 3}):
        with pytest.raises(ValueError, match="not what state_dict"):
            loader.load_state_dict(wrong)
    with pytest.raises(ValueError, match="another kind"):
        loader.load_state_dict(Stream("numbered").state_dict())
    with pytest.raises(ValueError, match="done must be"):
        loader.load_state_dict(state | {"done": -1})


@pytest.mark.parametrize("kind", [ImageLoader, Stream])
@pytest.mark.parametrize("between", [lambda each: each.set_epoch(0), lambda each: next(iter(each))])
def test_the_state_follows_the_pass_that_is_being_read(kind, between):
    reader = kind(numbered())
    begun = iter(reader)
    between(reader)
    state = list(islice(begun, 5)) and reader.state_dict()
    assert (state["epoch"], state["done"]) == (0, 5)
