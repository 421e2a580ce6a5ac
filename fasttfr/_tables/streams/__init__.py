"""Reads tables of any size in batches, a format to a file."""
