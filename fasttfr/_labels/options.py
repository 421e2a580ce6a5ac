"""The arguments of write_images that give labels and features."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias, cast

import numpy as np

from .._dataset.schema import Specs
from .._messages import arg, arg_value
from .._options import bad_argument, distinct_names
from .._records.schema import example_schema
from .._storage.location import is_path
from .._text import tidy

Lookup: TypeAlias = "Mapping[Any, Any] | Callable[[Any], Any]"


def is_lookup(value: object) -> bool:
    return isinstance(value, Mapping) or callable(value)


def _columns(value: object) -> str | list[str]:
    if isinstance(value, str):
        return "all" if value == "all" else distinct_names("columns", [value])
    if isinstance(value, Mapping):
        value = list(value)
    return [] if value is None else distinct_names("columns", value)


def _column_specs(value: object) -> Specs:
    """Gives the types that `columns` declares. A column that is mapped to None has none."""
    specs: Specs = {}
    for name, spec in value.items() if isinstance(value, Mapping) else ():
        try:
            specs |= example_schema({} if spec is None else {tidy(str(name)): spec}) or {}
        except TypeError:
            subject = f"{arg('columns')}[{name!r}]"
            rule = "a spec such as FixedLenFeature([], 'int64') or VarLenFeature('string'), or None"
            raise TypeError(bad_argument(subject, rule, spec)) from None
    return specs


def _labels(value: Any) -> str | Lookup | list[Any] | None:
    """Checks `labels`, and makes a list of a sequence, even of shape [n, 1] as in Keras."""
    if value is None or isinstance(value, str) or is_lookup(value):
        return cast("str | Lookup | None", value)
    if isinstance(value, bytes | set | frozenset) or not isinstance(value, Iterable):
        raise TypeError(
            "labels must be 'auto', 'folder', None, a column's name, a dict, a function or a "
            f"sequence; got {type(value).__name__}"
        )
    if len(getattr(value, "shape", ())) > 1:
        value = np.asarray(value)
        if value.shape[1:] != (1,):
            raise ValueError(
                f"labels of shape {value.shape} may be one-hot; pass labels.argmax(1), or a list "
                "of ids for each image"
            )
        value = value[:, 0]
    if hasattr(value, "isna"):
        value = np.where(value.isna(), np.array(None), np.asarray(value.astype(object)))
    if hasattr(value, "to_pylist"):
        value = value.to_pylist()
    return [np.asarray(each).tolist() if hasattr(each, "__array__") else each for each in value]


class LabelOptions:
    """The arguments about labels and features, each checked by itself and against the others."""

    def __init__(
        self,
        *,
        labels: str | Lookup | Iterable[Any] | None,
        classes: Sequence[str] | None,
        label_offset: int | None,
        table: Any,
        id_column: str | None,
        columns: str | Sequence[str] | Mapping[str, Any] | None,
        split_column: str | None,
        features: Lookup | None,
        preset: str | None,
        label_separator: str | None,
        group_by: str | Lookup | None,
        other_classes: str,
        has_boxes: bool,
        has_masks: bool,
    ) -> None:
        """With boxes, "auto" means no labels, and the boxes take `classes` and `label_offset`."""
        self.labels: str | Lookup | list[Any] | None = _labels(labels)
        automatic, self.has_boxes = self.labels == "auto", has_boxes
        if has_boxes:
            self.labels, classes, label_offset = None if automatic else self.labels, None, None
        self.label_separator, self.group_by = label_separator, group_by
        self.has_masks = has_masks
        self.drops_others = other_classes == "drop" and not has_boxes
        self.table, self.features = table, features
        self.id_column, self.split_column = id_column, split_column
        self.columns, self.column_specs = _columns(columns), _column_specs(columns)
        self.classes = None if classes is None else distinct_names("classes", classes)
        self.label_offset = 1 if preset == "imagenet" else 0
        if label_offset is not None:
            self.label_offset = label_offset
        # Without a preset or the argument, the offset comes from the splits that are stored.
        self.fixed_offset = None if label_offset is None and not preset else self.label_offset
        self._check_types()
        if labels is None and (self.classes or label_offset):
            raise ValueError(
                f"{arg('classes')} and {arg('label_offset')} need labels, but {arg('labels')} is "
                f"{arg_value(None)}"
            )
        if preset == "tfds" and self.label_offset:
            raise ValueError(
                f"{arg('preset', 'tfds')} counts labels from 0, so {arg('label_offset')} must be 0"
            )
        if table is not None and not is_path(table):
            from .._tables.frames import collected, is_frame

            if not is_frame(table):
                hint = "; call its collect() first" if hasattr(table, "collect") else ""
                raise TypeError(
                    f"{arg('table')} must be a path, a DataFrame or an Arrow table, got "
                    f"{type(table).__name__}{hint}"
                )
            self.table = collected(table)  # A job may be planned twice.

    @property
    def stores_all_columns(self) -> bool:
        """In a mapping of declared types, the key "all" without a type also asks for all."""
        declared = self.column_specs
        return self.columns == "all" or (
            bool(declared) and "all" in set(self.columns) - set(declared)
        )

    @property
    def named_columns(self) -> list[str]:
        names = [] if isinstance(self.columns, str) else self.columns
        return [name for name in names if name != "all" or not self.stores_all_columns]

    @property
    def label_column(self) -> str | None:
        labels = self.labels
        return labels if isinstance(labels, str) and labels not in ("auto", "folder") else None

    @property
    def group_column(self) -> str | None:
        return self.group_by if isinstance(self.group_by, str) else None

    @property
    def one_hot_candidates(self) -> list[str]:
        """The names in `labels`, which are one-hot columns if the table has them all."""
        names = self.labels.split(",") if isinstance(self.labels, str) else self.labels
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            return []
        several = isinstance(self.labels, list) or len(names) > 1
        return list(map(tidy, names)) if several and len(set(names)) == len(names) else []

    def _check_types(self) -> None:
        if not isinstance(self.group_by, str | None) and not is_lookup(self.group_by):
            rule = "a column's name, a dict or a function"
            raise TypeError(bad_argument("group_by", rule, self.group_by))
        if (separator := self.label_separator) is not None:
            if not isinstance(separator, str) or not separator:
                raise TypeError(bad_argument("label_separator", "text such as '|'", separator))
            if self.labels in (None, "auto", "folder"):
                raise ValueError(
                    f"{arg('label_separator')} divides labels; pass their column as "
                    f"{arg('labels')} too"
                )
        if self.features is not None and not is_lookup(self.features):
            raise TypeError(
                f"features must be a dict or a function, got {type(self.features).__name__}"
            )

    @property
    def used_columns(self) -> list[str] | None:
        """The source's own columns that the call uses, or None for all of them."""
        if self.table is not None:
            return []
        named = [self.label_column, self.split_column, self.group_column, *self.named_columns]
        return (
            None
            if self.stores_all_columns or self.one_hot_candidates
            else [tidy(name) for name in named if name]
        )

    def table_problem(self) -> str | None:
        """Words the refusal for a source without columns, or gives None if it needs none.

        It raises ValueError if the source's own columns would not do either.
        """
        if self.table is not None:
            return None
        needs_table = f"names columns of a table; pass {arg('table')} too"
        if self.id_column is not None and not self.has_boxes:  # boxes may be in a table too
            raise ValueError(f"{arg('id_column')} {needs_table}")
        of_table = {
            "group_by": self.group_column,
            "columns": self.columns or None,
            "split_column": self.split_column,
        }
        for name, value in of_table.items():
            if value is not None:
                return f"{arg(name)} {needs_table}"
        if self.label_column is None:
            return None
        return (
            f"{arg('labels', self.label_column)} would be a column of a table; pass "
            f"{arg('table')} too, or use {arg_value('auto')}, {arg_value('folder')} or "
            f"{arg_value(None)}"
        )
