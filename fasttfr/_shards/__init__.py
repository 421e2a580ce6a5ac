"""Where shards live: storage, names, manifests, indexes and locks."""
