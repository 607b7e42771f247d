"""Runs the statements of a job of package sparksql."""

import json
from pathlib import Path
import re
from typing import TypedDict

from pyspark.sql import SparkSession


class View(TypedDict):
    name: str
    sql: str


class Job(TypedDict):
    input: str
    views: list[View]
    notes: str
    rows: str
    params: dict[str, str]
    fatal: list[str]
    output: str


SETTINGS = {"spark.sql.variant.allowDuplicateKeys": "false"}


def run(spark: SparkSession, job: Job) -> None:
    not_a_glob = re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", Path(job["input"]).as_posix())
    exported = spark.read.schema("offset BIGINT, time TIMESTAMP, record STRING, raw BINARY")
    exported.parquet("file:" + not_a_glob).createOrReplaceTempView("exported")
    for view in job["views"]:
        spark.sql(view["sql"], job["params"]).cache().createOrReplaceTempView(view["name"])
    notes = [row.asDict() for row in spark.sql(job["notes"], job["params"]).collect()]
    with open(job["output"], "w", encoding="ascii") as output:
        print(json.dumps(notes), file=output)
        if not any(note["verdict"] in job["fatal"] for note in notes):
            for row in spark.sql(job["rows"], job["params"]).toLocalIterator():
                print(json.dumps(row.asDict()), file=output)
    for view in reversed(job["views"]):
        spark.catalog.dropTempView(view["name"])
