"""Usage: parse_statements.py FILE. Parses each statement of the golden file as Doris SQL."""

import logging
import re
import sys
from pathlib import Path

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

# sqlglot keeps these as raw text. The list is exact, so that no other slips through unparsed.
UNPARSED = {"workload groups"}
# It does not know this clause, so that is taken out where Doris's grammar has it.
LABEL = re.compile(r"\A(INSERT INTO \S+) WITH LABEL `\w+`")


def is_parsed(text: str) -> bool:
    try:
        trees = sqlglot.parse(LABEL.sub(r"\1", text), read="doris")
    except SqlglotError as error:
        print(error, file=sys.stderr)
        return False
    return len(trees) == 1 and trees[0] is not None and trees[0].find(exp.Command) is None


def main() -> int:
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    blocks = Path(sys.argv[1]).read_text().split(";\n\n")[:-1]
    unparsed = set()
    for block in blocks:
        title, text = block.split("\n", 1)
        if not is_parsed(text):
            unparsed.add(title.removeprefix("-- "))
    print(f"{len(blocks)} statements; not parsed: {sorted(unparsed)}")
    return 0 if blocks and unparsed == UNPARSED else 1


if __name__ == "__main__":
    sys.exit(main())
