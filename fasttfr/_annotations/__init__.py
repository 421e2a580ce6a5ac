"""Annotated objects and masks: a reader for each format, and the columns that they all give."""
