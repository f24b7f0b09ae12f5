"""The process of a deployment's run: Prefect's own, with fewer searches for garbage."""

import gc
import runpy

from liftworks.launcher.children import OBJECTS_BETWEEN_COLLECTIONS

if __name__ == "__main__":
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        runpy.run_module("prefect.engine", run_name="__main__", alter_sys=True)
    finally:
        gc.freeze()  # or the interpreter spends seconds collecting the libraries' objects on its way out
