"""Runs the first lines of docs/python.md with an installed package, in the working directory.

Usage: try_package.py FLIGHTS.csv.gz
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet

import pagewood

SHARD_ROWS = 100_000


def check(holds: bool, claim: str) -> None:
    print(f"{'yes' if holds else 'NO'}: {claim}")
    if not holds:
        sys.exit(1)


def main(flights: str) -> None:
    check(Path(pagewood.__file__).is_relative_to(sys.prefix), "the package is the installed one")
    nulls = pyarrow.csv.ConvertOptions(strings_can_be_null=True)
    table = pyarrow.csv.read_csv(flights, convert_options=nulls)
    Path("trips").mkdir()
    for number, row in enumerate(range(0, len(table), SHARD_ROWS)):
        pyarrow.parquet.write_table(table.slice(row, SHARD_ROWS), f"trips/{number}.parquet")
    frame = table.to_pandas()

    pagewood.ingest(
        "trips/*.parquet", "trips.pgw", label="arr_delay", drop_unlabeled=True, memory="2G"
    )
    data = pagewood.open("trips.pgw", memory="2G")
    model = pagewood.train({"objective": "reg:squarederror", "max_depth": 6}, data, rounds=100)
    predicted = model.predict(frame)
    model.save("model.json")
    rows = sum(page.rows for page in data.pages("ghist"))

    delays = frame["arr_delay"].dropna()
    check(rows == len(delays), f"the pages have the {rows:,} rows with a label")
    error = np.sqrt(np.mean((predicted[delays.index] - delays) ** 2))
    check(error < delays.std() / 3, f"the frame is predicted, with an RMSE of {error:.2f}")

    command = Path(sys.prefix, "bin/pagewood")
    words = ["-o", "csv.json", "--label", "arr_delay", "--drop-unlabeled", "--quiet"]
    subprocess.run([str(command), "train", flights, *words], check=True)
    same = Path("csv.json").read_bytes() == Path("model.json").read_bytes()
    check(same, "the command trains the same bytes from the CSV")


if __name__ == "__main__":
    main(sys.argv[1])
