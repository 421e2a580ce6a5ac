"""Jobs whose shards are copied from records: those of other files, or of an encoded table."""
