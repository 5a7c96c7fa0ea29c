"""A store on S3 beside one on disk, and a table downloaded from the results pages beside pandas."""

import os
import sys
import tempfile
from pathlib import Path

import httpx
import pandas as pd
from bench_flows import CHILDREN, publish, quietly, served
from harness import COMMAND, COUNTRIES, HERE, PEERS, row, skewed, timed

from stratcore.flows.serving.links import store_key

sys.path.append(str(HERE.parent / "tests"))


def on_s3():
    from s3_server import s3_server

    with tempfile.TemporaryDirectory() as folder, s3_server(PEERS / "s3/bin/weed", Path(folder)) as variables:
        ours, _ = timed(lambda: publish("s3://results/store", "stratify", COUNTRIES, env=os.environ | variables), 3)
        theirs, _ = timed(lambda: publish(f"{folder}/store", "stratify", COUNTRIES), 3)
    row("The whole command, to SeaweedFS on this machine", ours, "to a folder", theirs, "0.8", who=CHILDREN)


def csv_download():
    with tempfile.TemporaryDirectory() as folder:
        skewed(1_000_000, 3).rename(lambda k: f"J{k}").rename_axis("id").to_parquet(f"{folder}/t.parquet")
        quietly(*COMMAND, "stratify", f"{folder}/t.parquet", "--store", folder, "--bootstrap", 0, "--no-sensitivity")
        with served(folder) as (_, settings):
            front = settings["PREFECT_API_URL"].replace("/api", "/results")
            address = f"{front}/{store_key(Path(folder).resolve())}/t/latest/strata.csv"
            login = tuple(settings["PREFECT_API_AUTH_STRING"].split(":"))
            ours, sent = timed(lambda: httpx.get(address, auth=login, timeout=60).text, 3)
        theirs, made = timed(lambda: pd.read_parquet(f"{folder}/t/latest/strata.parquet").to_csv(index=False), 3)
    row("A million strata as CSV, from the pages", ours, "pandas", theirs, "2", sent.count("\n") == made.count("\n"))
