"""The time to learn, against release 2 in the same run.

python -m benchmarks.last_release DATA
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.common import DATA_SETS, arguments, write_result
from benchmarks.events import FLAGS, events_file
from tests.releases.release import PRESENT, install

ROUNDS = 3


def main() -> None:
    options, rows = arguments(__doc__, work=True).parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        releases = install(2, Path(folder)), PRESENT
        for name in DATA_SETS:
            path = events_file(options.data, options.work, name, "train")
            command = "replay", path, *FLAGS, "--threads", 1, "--json"
            rounds = [
                [each.json(*command)[0]["seconds"]["learn"] for each in releases]
                for _ in range(ROUNDS)
            ]
            before, now = map(min, zip(*rounds, strict=True))
            rows.append([name, before, now, f"{now / before:.2f}x"])
            print(*rows[-1], file=sys.stderr)
    table = {
        "title": "Against release 2",
        "method": "Seconds that `replay` takes to read, answer and learn each training part as "
        f"events, on one thread. The two take turns, and the best of {ROUNDS} runs counts.",
        "columns": ["set", "release 2", "this release", "ratio"],
        "rows": rows,
    }
    write_result("last_release", {"tables": [table]}, options.results)


if __name__ == "__main__":
    main()
