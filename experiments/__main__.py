"""Run one job or a sweep of jobs with Hydra."""

import gc
import sys

lazy from topicseg.experiments.sweeps import main

if __name__ == "__main__":
    status = main()
    if "torch" not in sys.modules:  # Triton's bindings would report frozen objects as leaks
        gc.freeze()  # otherwise the interpreter collects every object before it exits
    raise SystemExit(status)
