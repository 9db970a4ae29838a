"""Code runs in a subinterpreter."""

import importlib.util
import sys

name = next((name for name in ("_interpreters", "_xxsubinterpreters") if importlib.util.find_spec(name)), None)
if name:
    interpreters = __import__(name)
    other = interpreters.create()
    interpreters.run_string(other, "import threading\nwith threading.Lock():\n    print('inside', flush=True)")
    interpreters.destroy(other)
print("outside", file=sys.stderr)
