"""Finds the extra pictures of a record, for those who show or check them all."""

from __future__ import annotations

from .._records.image_keys import ENCODED, picture_keys
from .extras import extra_names
from .fields import ImageFields
from .records import ImageRecord


def extra_pictures(item: ImageRecord) -> dict[str, ImageRecord]:
    """By name, each as a record of its own. Without a schema, one must state a picture's format."""
    stored, found = item.fields.keys, {}
    for name in extra_names(sorted({*stored, *item.row})):
        roles = picture_keys(name)
        fields = ImageFields(keys={role: stored.get(key, key) for role, key in roles.items()})
        is_own = f"{name}/".startswith("image/") or fields.picture_key == item.fields.picture_key
        if not is_own and (roles[ENCODED] in stored or fields.is_raw(item.row) is not None):
            found[name] = item._replace(fields=fields)
    return found
