"""`explain` against errors that people pasted into issue trackers. Their labels are model-labelled."""

import csv
import sys
from itertools import product
from pathlib import Path

from harness import expect, finish, relaygrid

with open(Path(sys.argv[1], "field", "missed-errors.tsv"), encoding="utf-8") as file:
    rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))

for row in rows:
    accepted = list(product(row["status"].split("|"), row["blame"].split("|")))
    # People seldom give the status, so each text must also land without it.
    for flags in [[], ["--status", row["http_status"]]] if row["http_status"] else [[]]:
        first = relaygrid("explain", row["text"], *flags)["findings"][0]
        got = first["code"] if first["code"] == "error-unknown" else (first["status"], first["blame"])
        expect(" ".join([row["source"], *flags, f"({first['code']})"]), got, *accepted)
finish("errors")
