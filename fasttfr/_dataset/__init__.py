"""A dataset's folder: its names, manifests and indexes, and how it is read and changed."""
