"""Run one benchmark: a module in this folder with `main(data, only)`. `make benchmark` installs the peers first."""

import argparse
import importlib
import warnings
from pathlib import Path

SUITES = sorted(path.stem for path in Path(__file__).parent.glob("*.py") if "\ndef main(data" in path.read_text())

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("only", nargs="*", help="the cases to run; by default all")
    parser.add_argument("--data", type=Path, help="a folder of Parquet tables whose label column is named target")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    importlib.import_module(arguments.suite).main(arguments.data, arguments.only)
