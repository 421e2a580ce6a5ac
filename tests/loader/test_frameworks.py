"""Keras, tf.data and Grain."""

from itertools import islice

import numpy as np
import pytest
from loader_support import TRAINING, check_keras, described, labels_of, numbered, posed
from object_support import class_indexes, png_of, save_coco, save_pictures
from pictures import jpeg, save_files
from reading_support import records, run_example
from record_support import ids, run_python, write_ids

import fasttfr


def test_keras_runs_every_step_of_three_epochs(tf):
    keras, steps = tf.keras, []
    batches = fasttfr.tensorflow.images(numbered(), dtype="float32", **TRAINING)
    model = keras.Sequential(
        [keras.Input((8, 8, 3)), keras.layers.Flatten(), keras.layers.Dense(50)]
    )
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    counter = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda step, logs: steps.append(step)
    )
    model.fit(batches, epochs=3, shuffle=False, verbose=0, callbacks=[counter])
    assert steps == list(range(13)) * 3 and int(model.optimizer.iterations) == 39


def test_the_keras_loader_on_tensorflow(tf, tmp_path):
    assert check_keras("tensorflow", tmp_path)


def test_the_keras_example_learns(tf, monkeypatch):
    accuracy = run_example("train_keras", monkeypatch)[-1]
    assert int(accuracy.rpartition(" ")[2].rstrip("%")) >= 70


def test_the_batches_are_the_loaders(tf):
    batches = fasttfr.tensorflow.images(numbered(), **TRAINING)
    loader = fasttfr.ImageLoader("numbered", **TRAINING)
    assert int(batches.cardinality()) == 13
    assert [spec.shape.as_list() for spec in batches.element_spec] == [[None, 8, 8, 3], [None]]
    assert [described(batches), described(batches)] == [described(loader), described(loader)]


@pytest.mark.parametrize(
    ("options", "shapes"),
    [
        ({}, [[None, None, 3], []]),
        ({"size": 8, "batch_size": 4, "drop_remainder": True}, [[4, 8, 8, 3], [4]]),
        ({"batch_size": 2, "channels_first": True}, [[None, 3, None, None], [None]]),
    ],
)
def test_shapes_are_known_as_far_as_they_are_fixed(tf, options, shapes):
    batches = fasttfr.tensorflow.images(numbered(count=8), **options)
    assert [spec.shape.as_list() for spec in batches.element_spec] == shapes
    assert labels_of(batches) == list(range(8))


def test_text_labels_and_none(tf):
    named = records({"image": jpeg(), "label": name} for name in ("cat", "horse"))
    [(_, labels)] = fasttfr.tensorflow.images(named, batch_size=2)
    assert labels.numpy().tolist() == [b"cat", b"horse"]
    [images] = fasttfr.tensorflow.images(records([{"image": jpeg()}] * 2), batch_size=2)
    assert images.shape == (2, 24, 32, 3)


def test_objects_are_ragged_and_masks_dense(tf):
    save_files("masks", {f"{n}.png": png_of(class_indexes()) for n in ("a", "b.v2", "empty")})
    options = {"annotations": save_coco(), "masks": "masks", "shuffle": False}
    fasttfr.write_images(save_pictures(), "out", **options)
    [(_, objects)] = fasttfr.tensorflow.images("out", size=8, batch_size=3, target="objects")
    assert objects["labels"].to_list() == [[2, 1], [1], []]
    assert objects["boxes"].to_tensor().shape == (3, 2, 4)
    single = fasttfr.tensorflow.images("out", target="objects")
    assert [len(objects["boxes"]) for _, objects in single] == [2, 1, 0]
    [(_, masks)] = fasttfr.tensorflow.images("out", batch_size=3, target="mask")
    assert (masks.numpy() == class_indexes()).all()


@pytest.mark.parametrize("batch_size", [None, 4])
def test_a_list_of_targets_is_a_dict_of_tensors(tf, batch_size):
    rows = [
        posed() | {"twin/encoded": jpeg(n, 48, 80), "tags": [n] * (1 + n % 2), "name": str(n)}
        for n in range(6)
    ]
    names = ["label", "index", "window", "objects", "twin", "tags", "name"]
    options = {"size": 8, "batch_size": batch_size, "target": names}
    batches = fasttfr.tensorflow.images(source := records(rows), **options)
    assert list(batches.element_spec[1]) == names[1:]
    for (_, found), (_, own) in zip(batches, fasttfr.ImageLoader(source, **options), strict=True):
        for key in ("index", "twin", "name"):
            assert np.array_equal(found[key], own[key])
        assert np.array_equal(found["window"]["box"], own["window"]["box"])
        assert np.array_equal(found["objects"]["keypoints"][0], own["objects"]["keypoints"][0])
        assert np.array_equal(found["tags"][-1], own["tags"][-1])


def test_a_run_goes_on_from_an_epoch_or_from_the_loaders_state(tf):
    loader = fasttfr.ImageLoader(numbered(), **TRAINING)
    passes = [described(loader) for _ in range(5)]
    batches = fasttfr.tensorflow.images("numbered", initial_epoch=1, **TRAINING)
    assert described(batches) == passes[1]
    begun = iter(batches)
    assert described(islice(begun, 5)) == passes[2][:5]
    resumed = fasttfr.tensorflow.images("numbered", **TRAINING)
    resumed.loader.load_state_dict(batches.loader.state_dict())
    assert described(resumed) + described(resumed) == (passes[2] + passes[3] + passes[4])[5:31]


def test_ranks_are_not_shared_out_again(tf):
    from tensorflow.python.distribute.input_ops import auto_shard_dataset

    source, seen = numbered(), []
    for rank in range(2):
        batches = fasttfr.tensorflow.images(source, size=8, batch_size=4, rank=rank, world_size=2)
        seen += labels_of(auto_shard_dataset(batches, 2, rank, 2))
    assert seen == list(range(50))


@pytest.mark.parametrize("shuffle", [False, 5])
def test_a_dataset_that_is_replaced_in_a_pass_is_an_error(tf, shuffle):
    rows = iter(fasttfr.tensorflow.dataset(write_ids("rows", 4000, 20), shuffle=shuffle))
    seen = ids(islice(rows, 5))
    with fasttfr.ShardWriter("rows", records_per_shard=20, overwrite=True) as writer:
        writer.write_batch({"id": np.arange(4000) + 4000})
    with pytest.raises(tf.errors.OpError, match="has been replaced"):
        for row in rows:
            seen += ids([row])
    assert max(seen) < 4000


def test_a_dataset_can_be_saved_in_a_checkpoint_and_sharded(tf):
    from tensorflow.python.distribute.input_ops import auto_shard_dataset

    rows = fasttfr.tensorflow.dataset(write_ids("rows", 40, 10))
    begun, resumed = iter(rows), iter(rows)
    first = ids(islice(begun, 15))
    tf.train.Checkpoint(rows=resumed).restore(tf.train.Checkpoint(rows=begun).save("saved"))
    assert first + ids(resumed) == list(range(40))
    shares = [ids(auto_shard_dataset(rows, 2, rank, 2)) for rank in range(2)]
    assert sorted(shares[0] + shares[1]) == list(range(40)) and len(shares[0]) == 20


def test_a_sorted_file_beyond_the_buffer_is_mixed(tf):
    with fasttfr.Writer("sorted.tfrecord") as writer:
        writer.write_batch({"id": np.arange(30_000)})
    rows = fasttfr.tensorflow.dataset("sorted.tfrecord", shuffle=True).batch(300)
    first, second = (next(iter(rows))["id"].numpy() for _ in range(2))
    assert np.bincount(first // 10_000).min() > 60 and not np.array_equal(first, second)


def test_no_batch_is_an_error(tf):
    with pytest.raises(fasttfr.DatasetError, match="no batch"):
        fasttfr.tensorflow.images(numbered(count=3), batch_size=4, drop_remainder=True)


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("shuffle", [True, 5])
def test_a_shuffled_dataset_has_an_order_for_each_seed_and_epoch(tf, compression, shuffle):
    source = write_ids("rows", 60, 10, compression=compression)

    def epochs(seed):
        rows = fasttfr.tensorflow.dataset(source, shuffle=shuffle, seed=seed)
        assert int(rows.cardinality()) == 60
        return [ids(rows), ids(rows)]

    first, second = epochs(0)
    assert sorted(first) == sorted(second) == ids(fasttfr.tensorflow.dataset(source))
    assert epochs(0) == [first, second] and first != second and first != epochs(1)[0]
    assert len(set(np.array(first[:12]) // 10)) > 2


def test_a_url_that_tensorflow_cannot_open_is_refused_at_once(tf):
    with pytest.raises(fasttfr.DatasetError, match="cannot open memory:// URLs"):
        fasttfr.tensorflow.dataset("memory://rows")


def test_grain_restores_a_checkpoint_in_another_process(tmp_path):
    pytest.importorskip("grain")
    write_ids("rows", 20, 7)
    code = """
        import pathlib, fasttfr, grain
        source = fasttfr.Dataset("rows", "auto")
        sampler = grain.samplers.IndexSampler(20, shuffle=True, num_epochs=1, seed=1)
        rows, state = iter(grain.DataLoader(data_source=source, sampler=sampler)), pathlib.Path("s")
        if state.exists():
            rows.set_state(state.read_bytes())
        else:
            [next(rows) for _ in range(8)]
            state.write_bytes(rows.get_state())
        print(*(row["id"] for row in rows))
    """
    first, second = (run_python(code, tmp_path).stdout.split() for _ in range(2))
    assert first == second and len(first) == 12
