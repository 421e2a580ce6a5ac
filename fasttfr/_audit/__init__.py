"""Audits image records: leaks, copies, conflicting labels and statistics."""
