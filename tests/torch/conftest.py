import gc
import os

# An earlier test's DataLoader raises if a forked worker collects it. pytest's handler then imports
# a module, which before Python 3.12 breaks any import that the worker was in.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=gc.freeze)
