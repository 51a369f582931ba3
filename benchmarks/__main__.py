"""Print the tables of docs/performance.md. The arguments name the benchmarks to run."""

import os
import platform
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks import baseline, commands, features, limits, long_documents, peers
from topicseg.experiments.tables import Column, Table, format_markdown
from topicseg.runtime.errors import make_unknown_name_error

BENCHMARKS = {
    "systems": peers.measure_systems,
    "splitters": peers.measure_splitters,
    "features": features.measure_features,
    "metrics": peers.measure_metrics,
    "times": peers.measure_time_metrics,
    "commands": commands.measure_small_inputs,
    "documents": long_documents.measure_scaling,
    "corpora": commands.measure_large_inputs,
    "experiments": baseline.measure_experiments,
    "limits": limits.measure_extreme_inputs,
}


def main(names: list[str]) -> None:
    """Run the benchmarks in `names`, or all if it is empty, and print a table for each."""
    for name in set(names) - set(BENCHMARKS):
        sys.exit(str(make_unknown_name_error("benchmark", name, BENCHMARKS)))
    print(
        f"{platform.machine()}, {os.process_cpu_count()} cores, Python {sys.version.split()[0]}\n"
    )
    for name in names or BENCHMARKS:
        with TemporaryDirectory() as directory:
            frame = pd.DataFrame(BENCHMARKS[name](Path(directory))).fillna("")
        table = Table(frame, "", [Column(key, key) for key in frame.columns])
        print(f"## {name}\n\n{format_markdown(table)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
