"""Runs the statement of a job of package spark, and has the workers write its rows as Parquet."""

from pathlib import Path
import re
from typing import TypedDict

from pyspark.sql import SparkSession


class Table(TypedDict):
    name: str
    schema: str
    path: str


class Job(TypedDict):
    sql: str
    params: dict[str, str]
    tables: list[Table]
    output: str
    failure: str


SETTINGS = {
    # A decimal that does not fit is an error, and is never rounded.
    "spark.sql.decimalOperations.allowPrecisionLoss": "false",
    # These would evaluate what may fail on rows that a condition or a join keeps from it.
    "spark.sql.subexpressionElimination.enabled": "false",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.optimizer.excludedRules": ",".join(
        "org.apache.spark.sql.catalyst.optimizer." + rule
        for rule in ("PushDownPredicates", "PushExtraPredicateThroughJoin", "ReorderAssociativeOperator")
    ),
    # Parquet's least and greatest values leave NaN out.
    "spark.sql.parquet.filterPushdown": "false",
    "spark.sql.parquet.compression.codec": "snappy",
    # Spark would set aside memory for all the rows of a large LIMIT.
    "spark.sql.execution.topKSortFallbackThreshold": "100000",
}


def run(spark: SparkSession, job: Job) -> None:
    try:
        for table in job["tables"]:
            not_a_glob = re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", Path(table["path"]).as_posix())
            spark.read.schema(table["schema"]).parquet("file:" + not_a_glob).createOrReplaceTempView(table["name"])
        spark.sql(job["sql"], job["params"]).write.parquet("file:" + Path(job["output"]).as_posix())
    except Exception as failure:
        Path(job["failure"]).write_text(str(failure), encoding="utf-8", errors="replace")
