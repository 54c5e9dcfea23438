"""Scores a folder of labelled listings and configs: missed secrets, false alarms and wrong verdicts.

    python -m benchmarks.config_cases [FOLDER] [--show]

The default folder is the tests' own, which the code was developed against. Exits with 1 if any row is wrong.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from tests.install import cases


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?", default=cases.FOLDER)
    parser.add_argument("--show", action="store_true", help="print each row that is wrong")
    options = parser.parse_args()
    rows = cases.rows_in(options.folder)
    wrong = 0

    def score(title, kind, judge):
        nonlocal wrong
        failures = [(row, faults) for row in rows[kind] if (faults := judge(row))]
        wrong += len(failures)
        print(f"{title}: {len(failures)} of {len(rows[kind])}")
        for row, faults in failures if options.show else ():
            print("   *", row.get("right", ""), row.get("config", ""), *faults, sep="\n     ")

    with tempfile.TemporaryDirectory() as folder:
        listed = [row for kind in ("listings", "secrets", "plain", "prose") for row in rows[kind]]
        with cases.serving(listed, Path(folder, "listings")) as (call, product):
            score("Missed secrets", "secrets", partial(cases.leaks, call, product))
            score("False alarms, in install configs", "plain", partial(cases.changes_by_install, call))
            score("False alarms, in prose", "prose", partial(cases.prose_changes, call))
            score("Wrong install configs", "listings", partial(cases.listing_faults, call))
        with cases.serving(rows["configs"], Path(folder, "configs")) as (call, _):
            score("False alarms, in the checker", "plain", partial(cases.changes_by_check, call))
            score("Wrong checks", "configs", partial(cases.config_faults, call))
    score("Wrong registry packages", "packages", cases.package_faults)
    return 1 if wrong else 0


if __name__ == "__main__":
    raise SystemExit(main())
