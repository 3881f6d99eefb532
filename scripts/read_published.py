"""Prints a published version as `roster dump` does, with no roster code.

It follows docs/format.md using pyarrow and pyroaring, and checks every
checksum, count and digest on the way.

Usage: read_published.py DATASET_FOLDER [VERSION]
"""

import csv
import hashlib
import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
import xxhash
from pyroaring import BitMap64

MASK = 2**64 - 1
Sets = dict[tuple[int, str], BitMap64]


def require(condition: bool, what: str) -> None:
    if not condition:
        sys.exit(f"mismatch: {what}")


def mix(x: int) -> int:
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 & MASK
    x = (x ^ x >> 27) * 0x94D049BB133111EB & MASK
    return x ^ x >> 31


def digest(item: int, dim: str, members: BitMap64) -> int:
    seed = mix(mix(item) + xxhash.xxh64_intdigest(dim.encode()) & MASK)
    return sum(mix(seed ^ member) for member in members) & MASK


def bitmap(data: bytes | None) -> BitMap64:
    return BitMap64() if data is None else BitMap64.deserialize(data)


def rows(folder: Path, files: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for file in files:
        path = folder / file["path"]
        require(hashlib.sha256(path.read_bytes()).hexdigest() == file["sha256"], str(path))
        yield from pq.read_table(path, page_checksum_verification=True).to_pylist()


def read_sets(folder: Path, manifest: dict[str, Any]) -> Sets:
    sets: Sets = defaultdict(BitMap64)
    for row in rows(folder, manifest["snapshot"]):
        members = bitmap(row["members"])
        stated = (row["lo"], row["hi"], row["count"])
        require(stated == (members.min(), members.max(), len(members)), f"item {row['item']}")
        sets[row["item"], row["dim"]] |= members
    for row in rows(folder, manifest["deltas"]):
        key = row["item"], row["dim"]
        kept = BitMap64() if row["cleared"] else sets[key] - bitmap(row["removed"])
        sets[key] = kept | bitmap(row["added"])
        after = (len(sets[key]), digest(*key, sets[key]))
        require(after == (row["count"], row["digest"] & MASK), f"the delta of {key}")
    total = sum(digest(*key, members) for key, members in sets.items()) & MASK
    require(f"{total:016x}" == manifest["digest"], "the version's digest")
    return sets


def main(folder: Path, version: int) -> None:
    version = version or json.loads((folder / "CURRENT").read_text())["version"]
    manifest = json.loads((folder / "versions" / f"{version:020}.json").read_text())
    require(manifest["format"] == 1, "the format")
    names = {
        dim: {row["id"]: row["text"] for row in rows(folder, table["files"])}
        for dim, table in manifest.get("names", {}).items()
    }

    def spell(dim: str, number: int) -> int | str:
        return str(names[dim][number]) if dim in names else number

    lines = [
        (spell("", item), dim, spell(dim, member))
        for (item, dim), members in read_sets(folder, manifest).items()
        for member in members
    ]
    csv.writer(sys.stdout, lineterminator="\n").writerows(
        [("item", "dim", "member"), *sorted(lines)]
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 0)
