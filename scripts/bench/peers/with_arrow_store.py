"""usage: with_arrow_store.py CSV OUTPUT"""

import os
import sys

from deltalake import write_deltalake
from pyarrow import csv, fs

source, output = sys.argv[1:]
store = fs.S3FileSystem(
    access_key=os.environ["AWS_ACCESS_KEY_ID"],
    secret_key=os.environ["AWS_SECRET_ACCESS_KEY"],
    region=os.environ["AWS_REGION"],
    endpoint_override=os.environ["AWS_ENDPOINT_URL"],
)
stream = store.open_input_stream(source.removeprefix("s3://"))
rows = csv.open_csv(stream, csv.ReadOptions(block_size=8 << 20))
write_deltalake(output, rows, storage_options={"AWS_ALLOW_HTTP": "true", "aws_conditional_put": "etag"})
