"""Python imports this as it starts, so a Django command needs no argument of testloop's."""

import importlib.machinery
import importlib.util
import os
import sys

# A wrapper may pass on PYTHONPATH alone.
if "TESTLOOP_CONTROL" in os.environ:
    import testloop_django  # noqa: F401 - importing it attaches it

# The module that this one hides must still run.
others = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
if hidden and hidden.loader:
    sys.modules["sitecustomize"] = importlib.util.module_from_spec(hidden)
    hidden.loader.exec_module(sys.modules["sitecustomize"])
