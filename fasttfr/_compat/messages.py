"""TensorFlow's Example messages, in a pool of their own so that its own can load beside them."""

from __future__ import annotations

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_PACKAGE = "tensorflow"


def _add(message: Any, name: str, kind: Any, repeated: bool = False) -> Any:
    """Adds a field to a message. `kind` is a scalar type or the name of a message."""
    label = _Field.LABEL_REPEATED if repeated else _Field.LABEL_OPTIONAL
    field = message.field.add(name=name, number=len(message.field) + 1, label=label)
    if isinstance(kind, str):
        field.type, field.type_name = _Field.TYPE_MESSAGE, f".{_PACKAGE}.{kind}"
    else:
        field.type = kind
    return field


def _add_map(message: Any, name: str, value: str) -> None:
    entry = message.nested_type.add(name=f"{value}Entry")
    entry.options.map_entry = True
    _add(entry, "key", _Field.TYPE_STRING)
    _add(entry, "value", value)
    _add(message, name, f"{message.name}.{entry.name}", repeated=True)


def _describe() -> descriptor_pb2.FileDescriptorProto:
    file = descriptor_pb2.FileDescriptorProto(
        name="example.proto", package=_PACKAGE, syntax="proto3"
    )
    new = file.message_type.add
    feature = new(name="Feature")
    feature.oneof_decl.add(name="kind")
    lists = {"Bytes": _Field.TYPE_BYTES, "Float": _Field.TYPE_FLOAT, "Int64": _Field.TYPE_INT64}
    for name, kind in lists.items():
        _add(new(name=f"{name}List"), "value", kind, repeated=True)
        _add(feature, f"{name.lower()}_list", f"{name}List").oneof_index = 0
    _add_map(new(name="Features"), "feature", "Feature")
    _add(new(name="FeatureList"), "feature", "Feature", repeated=True)
    _add_map(new(name="FeatureLists"), "feature_list", "FeatureList")
    _add(new(name="Example"), "features", "Features")
    sequence = new(name="SequenceExample")
    _add(sequence, "context", "Features")
    _add(sequence, "feature_lists", "FeatureLists")
    return file


def _classes() -> dict[str, Any]:
    pool: Any = descriptor_pool.DescriptorPool()
    file = _describe()
    pool.AddSerializedFile(file.SerializeToString())
    classes = {}
    for message in file.message_type:
        kind = message_factory.GetMessageClass(
            pool.FindMessageTypeByName(f"{_PACKAGE}.{message.name}")
        )
        kind.__module__ = __name__  # where pickle looks for it
        classes[message.name] = kind
    return classes


CLASSES = _classes()
globals().update(CLASSES)
