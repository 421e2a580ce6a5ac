"""The keys of an image record, with the presets and the user's renaming."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .._dataset.schema import CLASS_MASK as CLASS_MASK
from .._dataset.schema import KEYPOINT_X as KEYPOINT_X
from .._dataset.schema import LABEL as LABEL
from .._dataset.schema import OBJECT_LABEL as OBJECT_LABEL
from .._dataset.schema import OBJECT_TEXT as OBJECT_TEXT
from .._dataset.schema import TEXT as TEXT
from .._dataset.schema import Specs
from .._messages import arg, arg_value, listed, suggestion
from .._native import Encoder, Strings
from .._specs import FixedLenFeature, Spec, VarLenFeature

ENCODED, FORMAT, FILENAME = "image/encoded", "image/format", "image/filename"
HEIGHT, WIDTH, CHANNELS = "image/height", "image/width", "image/channels"
_COLORSPACE, SYNSET = "image/colorspace", "image/class/synset"
SOURCE_ID = "image/source_id"
CORNERS = tuple(f"image/object/bbox/{name}" for name in ("ymin", "xmin", "ymax", "xmax"))
AREA, CROWD, DIFFICULT = "image/object/area", "image/object/is_crowd", "image/object/difficult"
INSTANCE_MASKS = "image/object/mask"
KEYPOINT_Y, KEYPOINT_VISIBILITY, KEYPOINT_COUNT, KEYPOINT_TEXT = (
    f"image/object/keypoint/{name}" for name in ("y", "visibility", "num", "text")
)
KEYPOINT_KEYS = KEYPOINT_X, KEYPOINT_Y, KEYPOINT_VISIBILITY, KEYPOINT_COUNT, KEYPOINT_TEXT
CLASS_MASK_NAME = "image/segmentation/class"
CLASS_MASK_FORMAT = f"{CLASS_MASK_NAME}/format"

# As in ftr_object_key.
OBJECT_KEYS = (SOURCE_ID, *CORNERS, AREA, OBJECT_LABEL, CROWD, DIFFICULT, OBJECT_TEXT)
_LISTS = {
    **dict.fromkeys((*CORNERS, AREA, KEYPOINT_X, KEYPOINT_Y), "float32"),
    **dict.fromkeys((OBJECT_LABEL, CROWD, DIFFICULT, KEYPOINT_VISIBILITY, KEYPOINT_COUNT), "int64"),
    **dict.fromkeys((OBJECT_TEXT, INSTANCE_MASKS, KEYPOINT_TEXT), "string"),
}
_NATIVE = (ENCODED, FORMAT, HEIGHT, WIDTH, CHANNELS, FILENAME)  # as in ftr_image_key
_INTEGER_ENDINGS = ("/height", "/width", "/channels", LABEL)
_STANDARD = {key: key for key in (*_NATIVE, LABEL, TEXT)}
_PRESETS = {
    None: _STANDARD,
    "imagenet": _STANDARD | {_COLORSPACE: _COLORSPACE, SYNSET: SYNSET},
    "tfds": {ENCODED: "image", LABEL: "label", FILENAME: "file_name"},
}


def picture_keys(name: str) -> dict[str, str]:
    """Returns the key of each role of an extra picture, which is stored as the main one is."""
    roles = (ENCODED, FORMAT, HEIGHT, WIDTH, CHANNELS)
    return {role: name + role.removeprefix("image") for role in roles}


@dataclass(frozen=True)
class RecordKeys:
    """The features that write_images gives every record, and their names."""

    stored: dict[str, str]  # the stored key of each standard one that is written
    classic: bool

    @classmethod
    def of(
        cls, preset: str | None, keys: Mapping[str, str | None] | None, more: Sequence[str] = ()
    ) -> RecordKeys:
        """Applies a preset and the user's `keys`. `more` are those of objects and extra
        pictures."""
        if keys is not None and not isinstance(keys, Mapping):
            raise TypeError(f"keys must be a dict such as {{'{ENCODED}': 'image'}}, got {keys!r}")
        standard = _PRESETS[preset] | {key: key for key in more}
        known = _STANDARD | standard
        for key, name in (keys or {}).items():
            if key not in known:
                raise ValueError(
                    f"{arg('keys')}: there is no feature {key!r}{suggestion(str(key), known)}; "
                    f"there are {listed(known, 10)}"
                )
            if name is not None and not (isinstance(name, str) and name and name.isprintable()):
                raise ValueError(
                    f"{arg('keys')}: give {key!r} a name, or {arg_value(None)} to drop it; got "
                    f"{name!r}"
                )
        chosen = {**standard, **(keys or {})}
        stored = {key: name for key in known if (name := chosen.get(key)) is not None}
        for key in known.keys() - {*stored, CLASS_MASK}:
            if key.endswith("/encoded"):
                raise ValueError(
                    f"{arg('keys')}: {key!r} holds the picture, so it cannot be dropped"
                )
        names = list(stored.values())
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"{arg('keys')}: two features would be named {name!r}; rename one")
        return cls(stored, preset == "imagenet")

    def without(self, *dropped: str) -> RecordKeys:
        stored = {key: name for key, name in self.stored.items() if key not in dropped}
        return RecordKeys(stored, self.classic)

    def of_picture(self, name: str) -> RecordKeys:
        """Returns the keys of an extra picture, under the roles of the main one's."""
        keys = picture_keys(name).items()
        stored = {role: self.stored[key] for role, key in keys if key in self.stored}
        return RecordKeys(stored, self.classic)

    def list_spec(self, key: str) -> Spec:
        """Returns the spec for a key of objects or masks, which gives even an empty list its
        kind."""
        return VarLenFeature(_LISTS.get(key, "string"))

    def _encoded(self, keys: Sequence[str]) -> list[bytes | None]:
        return [self.stored[key].encode() if key in self.stored else None for key in keys]

    @property
    def keys(self) -> list[bytes | None]:
        return self._encoded(_NATIVE)

    @property
    def object_keys(self) -> list[bytes | None]:
        return self._encoded(OBJECT_KEYS)

    @property
    def format_names(self) -> list[bytes]:
        return [b"JPEG" if self.classic else b"jpeg", b"png", b"raw"]

    @property
    def base_names(self) -> bool:
        return self.classic

    @property
    def stated_channels(self) -> int:
        return 3 if self.classic else 0

    def written(self, labelled: bool, named: bool) -> dict[str, str]:
        absent = {LABEL: not labelled, TEXT: not named, SYNSET: not named}
        return {key: name for key, name in self.stored.items() if not absent.get(key)}

    def schema(self, labelled: bool, named: bool, several: bool = False) -> Specs:
        """Returns the specs of the keys that are written. With `several`, labels are lists."""
        lists = _LISTS | ({LABEL: "int64", TEXT: "string"} if several else {})

        def spec(key: str) -> Spec:
            single = FixedLenFeature([], "int64" if key.endswith(_INTEGER_ENDINGS) else "string")
            return VarLenFeature(lists[key]) if key in lists else single

        return {name: spec(key) for key, name in self.written(labelled, named).items()}

    def label_entries(
        self, ids: Sequence[int] | None, names: Sequence[str] | None, sets: list[list[int]] | None
    ) -> Strings:
        """Encodes the features that depend only on the label, once for each label or set of
        them."""
        count = 1 if ids is None else len(ids if sets is None else sets)
        texts = [name.encode(errors="surrogateescape") for name in names or ()]
        values = {LABEL: np.array(ids or [], np.int64).tolist(), TEXT: texts, SYNSET: texts}
        if sets is not None:
            values = {key: [[each[n] for n in own] for own in sets] for key, each in values.items()}
        values[_COLORSPACE] = [b"RGB"] * count
        written = self.written(ids is not None, names is not None)
        columns = {name: values[key] for key, name in written.items() if key in values}
        schema = self.schema(True, True, several=True) if sets is not None else {}
        return Encoder({name: schema[name] for name in columns if name in schema}).encode_entries(
            columns, count
        )
