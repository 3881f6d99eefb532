"""The DuckDB side of the benchmark. It prints its version and seconds as JSON.

Only the statement is timed: not Python's start, nor the import, nor building
the clean table that a rebuild groups.
"""

import json
import sys
import time

import duckdb

COLUMNS = "{item: 'BIGINT', member: 'BIGINT', op: 'VARCHAR', seq: 'BIGINT'}"
READERS = {
    "parquet": "read_parquet({path})",
    "csv": "read_csv({path}, header = true, auto_detect = false, columns = {columns})",
    "jsonl": "read_json({path}, format = 'newline_delimited', columns = {columns})",
}
LIVE = """SELECT item, member FROM ev GROUP BY ALL
          HAVING max(seq * 2 + (op = 'remove')::int) % 2 = 0"""


def quote(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def report(db: duckdb.DuckDBPyConnection, statement: str) -> None:
    start = time.perf_counter()
    db.execute(statement)
    seconds = time.perf_counter() - start
    print(json.dumps({"version": duckdb.__version__, "seconds": seconds}))


def main(job: str, source: str, output: str) -> None:
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute("SET enable_progress_bar = false")
    db.execute("SET preserve_insertion_order = false")
    if job == "read":
        report(db, f"CREATE TABLE lists AS FROM read_parquet({quote(source)})")
        return
    columns = COLUMNS
    if source.endswith(".strings.csv"):
        columns = columns.replace("BIGINT", "VARCHAR", 2)
    reader = READERS[source.rsplit(".", 1)[1]]
    db.execute(f"CREATE VIEW ev AS FROM {reader.format(path=quote(source), columns=columns)}")
    rows = f"({LIVE})"
    if job == "rebuild":
        db.execute("SET preserve_insertion_order = true")
        db.execute(f"CREATE TABLE clean AS {LIVE} ORDER BY item, member")
        db.execute("SET preserve_insertion_order = false")
        rows = "clean"
    report(
        db,
        f"""COPY (SELECT item, list_sort(list(member)) m FROM {rows} GROUP BY 1)
            TO {quote(output)} (COMPRESSION zstd)""",
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
