"""From a source that a user names to the shards to read, in our folders and in other tools'."""
