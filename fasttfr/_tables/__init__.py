"""Reads the tables of every caller through `open_table`, and gives records back as tables."""
