"""The process of a deployment's run: Prefect's own, with fewer searches for garbage."""

import gc
import runpy

from liftworks.processes import GC_THRESHOLD

if __name__ == "__main__":
    gc.set_threshold(GC_THRESHOLD)
    try:
        runpy.run_module("prefect.engine", run_name="__main__", alter_sys=True)
    finally:
        gc.freeze()  # or the interpreter spends seconds collecting the libraries' objects on its way out
