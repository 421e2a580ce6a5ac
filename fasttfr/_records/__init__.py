"""Writing and reading records."""
