"""The name under which write_table still imports Schema."""

from .._dataset.schema import Schema

Meaning = Schema
