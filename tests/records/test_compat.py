"""Scripts written for tf.io, run without TensorFlow."""

import gc
import importlib.util
import io
import pickle
import zlib

import numpy as np
import pytest
from google.protobuf import descriptor_pb2
from PIL import Image
from record_support import example, framed, plain, run_python

import fasttfr
from fasttfr import compat

MESSAGES = [name for name in vars(compat.train) if not name.startswith("_")]


def outline(descriptor):
    proto = descriptor_pb2.DescriptorProto()
    descriptor.CopyToProto(proto)
    for message in (proto, *proto.nested_type):
        for field in message.field:
            field.ClearField("options")  # only says "packed", which proto3 implies
            field.ClearField("json_name")
    return descriptor.full_name, proto


@pytest.mark.parametrize("name", MESSAGES)
def test_the_messages_are_tensorflows(tf, name):
    ours, theirs = getattr(compat.train, name), getattr(tf.train, name)
    assert outline(ours.DESCRIPTOR) == outline(theirs.DESCRIPTOR)


def test_messages_pickle():
    message = example({"k": ("int64", [1])})
    assert pickle.loads(pickle.dumps(message)) == message


@pytest.mark.skipif(not importlib.util.find_spec("tensorflow"), reason="needs TensorFlow")
@pytest.mark.parametrize("modules", ["tensorflow, fasttfr.compat", "fasttfr.compat, tensorflow"])
def test_beside_tensorflow_in_either_order(tmp_path, modules):
    code = f"""
        import {modules}
        for tf in (fasttfr.compat, tensorflow):
            message = tf.train.Example()
            message.features.feature["k"].float_list.value.append(0.5)
            print(message.SerializeToString().hex())
    """
    expected = fasttfr.encode_example({"k": 0.5}).hex()
    assert run_python(code, tmp_path).stdout.split() == [expected] * 2


def test_the_core_imports_nothing_heavy(tmp_path):
    code = """
        import sys, fasttfr
        fasttfr.Writer("a").close()
        list(fasttfr.Reader("a"))
        print(*{"google.protobuf", "PIL", "pandas", "pyarrow", "tensorflow"} & sys.modules.keys())
    """
    assert run_python(code, tmp_path).stdout.split() == []


@pytest.mark.parametrize(
    ("options", "bits"),
    [
        (None, 0),
        ("", 0),
        ("GZIP", 31),
        (compat.python_io.TFRecordCompressionType.ZLIB, 15),
        (compat.io.TFRecordOptions("GZIP", compression_level=0), 31),
        (compat.io.TFRecordOptions(compression_type="ZLIB", compression_level=-1), 15),
    ],
)
def test_the_writer_works_in_place_and_flushes(tmp_path, options, bits):
    def content():
        data = path.read_bytes()
        return zlib.decompressobj(bits).decompress(data) if bits else data

    path = tmp_path / "a.gz"
    writer = compat.io.TFRecordWriter(str(path), options)
    writer.write(b"one")
    writer.flush()
    assert content() == framed(b"one")
    writer.write("二")
    del writer
    gc.collect()
    assert content() == framed(b"one", "二".encode())
    assert list(compat.python_io.tf_record_iterator(path, options)) == [b"one", "二".encode()]


def test_an_exception_keeps_what_was_written(tmp_path):
    with pytest.raises(KeyError), compat.io.TFRecordWriter(tmp_path / "a") as writer:
        writer.write(b"one")
        raise KeyError
    writer.close()
    assert (tmp_path / "a").read_bytes() == framed(b"one")
    with pytest.raises(ValueError, match="closed"):
        writer.flush()


@pytest.mark.parametrize("options", ["", "GZIP"])
def test_a_script_that_never_closes_its_writer(tmp_path, options):
    code = f"""
        from fasttfr import compat as tf
        writer = tf.python_io.TFRecordWriter("a", {options!r})
        for _ in range(1030):
            writer.write(bytes(1003))
    """
    assert run_python(code, tmp_path).stderr == ""
    assert fasttfr.count(tmp_path / "a") == 1030


@pytest.mark.posix
def test_a_child_process_may_fill_an_unused_writer(tmp_path):
    code = """
        import os, sys
        from fasttfr import compat as tf
        mine, childs = tf.io.TFRecordWriter("mine"), tf.io.TFRecordWriter("childs")
        mine.write(b"parent")
        if not os.fork():
            childs.write(b"child")
            childs.close()
            sys.exit()
        os.wait()
    """
    run_python(code, tmp_path)
    assert (tmp_path / "mine").read_bytes() == framed(b"parent")
    assert (tmp_path / "childs").read_bytes() == framed(b"child")


def test_bad_options_leave_the_older_file(tmp_path):
    (tmp_path / "a").write_bytes(b"old")
    with pytest.raises(ValueError, match="'GZIP', 'ZLIB' or ''"):
        compat.io.TFRecordWriter(tmp_path / "a", "SNAPPY")
    assert (tmp_path / "a").read_bytes() == b"old"


@pytest.mark.parametrize("form", [bytes, bytearray])
def test_parsing(form):
    record = form(fasttfr.encode_example({"n": 3, "tags": ["a", "b"]}))
    features = {
        "n": compat.io.FixedLenFeature([], compat.int64),
        "tags": compat.io.VarLenFeature(compat.string),
    }
    expected = {"n": 3, "tags": [[[0], [1]], [b"a", b"b"], [2]]}
    assert plain(compat.io.parse_single_example(record, features)) == expected
    assert plain(compat.io.parse_example(record, features)) == expected
    assert compat.io.parse_example([record] * 2, features)["n"].tolist() == [3, 3]


def test_decode_raw():
    decode = compat.io.decode_raw
    assert decode(b"\1\0\2\0", compat.int16).tolist() == [1, 2]
    assert decode([b"\1\0", b"\2\0"], compat.int16, little_endian=False).tolist() == [[256], [512]]
    assert decode([b"\1", b"\1\2\3"], np.uint8, fixed_length=2).tolist() == [[1, 0], [1, 2]]
    with pytest.raises(ValueError, match="a multiple of 4 bytes"):
        decode(b"abc", compat.float32)


def test_decode_jpeg():
    file = io.BytesIO()
    Image.new("L", (3, 2), 128).save(file, "JPEG")
    assert compat.image.decode_jpeg(file.getvalue()).tolist() == [[[128]] * 3] * 2
    assert compat.image.decode_jpeg(file.getvalue(), channels=3).shape == (2, 3, 3)
    with pytest.raises(fasttfr.ImageError, match="cannot decode"):
        compat.image.decode_jpeg(b"text")


def test_files(tmp_path):
    with compat.gfile.GFile(tmp_path / "a", "w") as file:
        file.write("é\r\n")
        file.write(b"two\n")
    with compat.io.gfile.GFile(tmp_path / "a") as file:
        assert (list(file), file.size()) == (["é\r\n", "two\n"], 8)
    assert compat.io.read_file(tmp_path / "a") == "é\r\ntwo\n".encode()


def test_what_is_absent_says_so():
    with pytest.raises(AttributeError, match=r"has no tf\.data"):
        compat.data.TFRecordDataset("a")
    with pytest.raises(AttributeError, match=r"has no tf\.train\.Saver"):
        compat.train.Saver()
