"""Tells shirts and tops from other clothes in Fashion-MNIST, under a small memory budget.

Usage: demo.py PAGEWOOD DIRECTORY. Needs only the standard library.
"""

import gzip
import json
import shlex
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any

IMAGES = Path("/usr/share/datasets/fashion-mnist")
PIXELS = 28 * 28
TOP, SHIRT = 0, 6
BUDGET = "40M"
MIB = 1 << 20


def convert(part: str, path: Path) -> None:
    """Writes a pair of IDX files as one .npy of bytes, with the label in column 0."""
    pixels = gzip.decompress((IMAGES / f"{part}-images-idx3-ubyte.gz").read_bytes())[16:]
    classes = gzip.decompress((IMAGES / f"{part}-labels-idx1-ubyte.gz").read_bytes())[8:]
    layout = {"descr": "|u1", "fortran_order": False, "shape": (len(classes), 1 + PIXELS)}
    header = f"{layout!r:<117}\n".encode()  # values start at a multiple of 64
    with path.open("wb") as file:
        file.write(b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header)
        for row, garment in enumerate(classes):
            file.write(bytes([garment in (TOP, SHIRT)]) + pixels[row * PIXELS : (row + 1) * PIXELS])


def run(pagewood: Path, directory: Path, command: str) -> Any:
    command += f" --memory {BUDGET} --json"
    print(f"\n$ pagewood {command}", flush=True)
    result = subprocess.run(
        [pagewood, *shlex.split(command)], cwd=directory, stdout=subprocess.PIPE, check=False
    )
    if result.returncode:
        sys.exit(result.returncode)
    return json.loads(result.stdout)


def main(pagewood: Path, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    convert("train", directory / "train.npy")
    convert("t10k", directory / "test.npy")

    cache = run(pagewood, directory, "ingest train.npy -o train.pgw --label 0")
    print(
        f"{cache['rows']:,} images of {cache['features']} pixels: {cache['pages']} pages, "
        f"{cache['bytes']['ghist'] / MIB:.0f} MiB of bins on disk"
    )
    run(pagewood, directory, "ingest test.npy -o test.pgw --label 0 --ref train.pgw")

    training = run(
        pagewood,
        directory,
        "train train.pgw --valid test.pgw -o model.json --objective binary:logistic "
        "--max-depth 4 --rounds 30",
    )
    rounds = training["rounds"]
    print(f"test accuracy  {1 - rounds[-1]['metrics']['valid-error']:.2%}")
    print(f"time           {sum(each['seconds'] for each in rounds):.1f} s for {len(rounds)} trees")
    print(f"peak memory    {training['peak_bytes'] / MIB:.1f} MiB of a budget of {BUDGET}")
    print(f"passes         {sum(each['passes'] for each in rounds)}")
    print(f"binned pages   {training['fetches']['ghist']:,} fetched from disk")
    print(f"raw pages      {training['fetches']['sparse']:,} fetched from disk")
    print(f"model          {directory / 'model.json'}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
