"""The parts of fasttfr.compat."""
