"""usage: with_polars_store.py FILES OUTPUT"""

import sys

import polars

files, output = sys.argv[1:]
options = {"aws_allow_http": "true"}
scan = {"storage_options": options, "credential_provider": None}
is_csv = files.endswith(".csv")
rows = polars.scan_csv(files, try_parse_dates=True, **scan) if is_csv else polars.scan_ndjson(files, **scan)
rows.sink_parquet(f"{output}/data.parquet", compression="snappy", maintain_order=False, **scan)
