"""write_images, rewrite and write_table: from their arguments to the shards to pack."""
