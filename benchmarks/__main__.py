"""python -m benchmarks [SUITE[.CASE] ...] [--write]

A suite is a module here with a list CASES of functions that yield figures. Exits with 1 if a target
is missed.
"""

import argparse
import os
import pkgutil
import re
import sys
from importlib import import_module

from benchmarks.harness import ROOT, Figure

_PAGE = ROOT / "docs" / "benchmarks.md"
_HEADER = "| Work | Krein | Beside | Ratio | Target |\n|---|---|---|---|---|"


def _row(figure: Figure) -> str:
    target = figure.target + ("" if figure.met else ", **missed**")
    return f"| {figure.work} | {figure.ours} | {figure.beside} | {figure.ratio} | {target} |"


def _measure(selection: str) -> list[Figure]:
    suite, _, only = selection.partition(".")
    print(f"\n{selection}\n\n{_HEADER}", flush=True)
    cases = [case for case in import_module(f"benchmarks.{suite}").CASES if only in case.__name__]
    figures = []
    for case in cases:
        for figure in case():
            print(_row(figure), flush=True)
            figures.append(figure)
    return figures


def _write(suite: str, figures: list[Figure]) -> None:
    table = "\n".join([f"<!-- {suite} -->", _HEADER, *map(_row, figures), "<!-- end -->"])
    marked = re.compile(rf"<!-- {suite} -->.*?<!-- end -->", re.S)
    page, found = marked.subn(lambda _: table, _PAGE.read_text())
    if not found:
        sys.exit(f"{_PAGE} has no place marked <!-- {suite} -->.")
    _PAGE.write_text(page)


def main() -> None:
    # Where these are set, they hold NumPy's BLAS below its speed, for us and for the peers.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    modules = (module.name for module in pkgutil.iter_modules([str(ROOT / "benchmarks")]))
    suites = [name for name in modules if name not in ("__main__", "harness", "data")]
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("selections", nargs="*", default=suites, help=", ".join(suites))
    parser.add_argument("--write", action="store_true", help="update whole suites in the docs")
    arguments = parser.parse_args()
    missed = False
    for selection in arguments.selections:
        figures = _measure(selection)
        missed |= not all(figure.met for figure in figures)
        if arguments.write and selection in suites:
            _write(selection, figures)
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
