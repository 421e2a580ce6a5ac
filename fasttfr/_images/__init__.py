"""Images in (discover, label, plan, pack, publish) and out (read, extract, sheet)."""
