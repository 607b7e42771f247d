"""Reads the exports in ./parquet and ./jsonl: read.py pyarrow|spark NEEDLE.

Writes the rows of each, and how many a filter for NEEDLE finds, to READER-FORMAT.json.
Writes the messages in ./mixed-parquet and ./mixed-jsonl to READER-mixed-FORMAT.json.
"""

import base64
import json
import sys
from pathlib import Path
from typing import Any


def report(name: str, rows: list[dict[str, Any]], needles: int) -> None:
    seen = [
        {
            "stream": row["stream"],
            "date": str(row["date"]),
            "offset": row["offset"],
            "time": round(row["time"].timestamp() * 1000),
            "text": row["record"],
            "stored": base64.b64encode(row["record"].encode() if row["raw"] is None else row["raw"]).decode(),
        }
        for row in sorted(rows, key=lambda row: (row["stream"], row["offset"]))
    ]
    Path(f"{name}.json").write_text(json.dumps({"rows": seen, "needles": needles}))


def report_messages(name: str, rows: list[dict[str, Any]]) -> None:
    def exact(row: dict[str, Any], column: str) -> str | None:
        text, raw = row[column], row[f"{column}_raw"]
        if isinstance(raw, str):
            return raw
        return None if text is None else base64.b64encode(raw or text.encode()).decode()

    seen = [
        {
            "record": row["record"] or "",
            "key": exact(row, "key"),
            "headers": row["headers"] and [[exact(h, "name"), exact(h, "value")] for h in row["headers"]],
            "micros": row["message_time"] and round(row["message_time"].timestamp() * 1e6),
            "partition": row["partition"],
            "tombstone": row["tombstone"],
        }
        for row in sorted(rows, key=lambda row: row["offset"])
    ]
    Path(f"{name}.json").write_text("".join(json.dumps(row) + "\n" for row in seen))


def read_with_pyarrow(needle: str) -> None:
    import pyarrow as pa
    import pyarrow.dataset as ds

    schema = pa.schema(
        {"stream": pa.string(), "offset": pa.int64(), "time": pa.timestamp("ms", "UTC"),
         "record": pa.string(), "raw": pa.string(), "date": pa.string()}
    )
    for kind, data in {
        "parquet": ds.dataset("parquet", partitioning="hive"),
        "jsonl": ds.dataset("jsonl", format="json", partitioning="hive", schema=schema),
    }.items():
        table = data.to_table()
        table.validate(full=True)
        rows = table.to_pylist()
        for row in rows:
            if isinstance(row["raw"], str):
                row["raw"] = base64.b64decode(row["raw"])
        report(f"pyarrow-{kind}", rows, data.count_rows(filter=ds.field("record") == needle))

    mixed = ds.dataset("mixed-parquet", partitioning="hive")
    mixed.to_table().validate(full=True)  # as a program does that knows only the first columns
    merged = pa.unify_schemas([mixed.schema, *(file.physical_schema for file in mixed.get_fragments())])
    report_messages("pyarrow-mixed-parquet", ds.dataset("mixed-parquet", partitioning="hive", schema=merged).to_table().to_pylist())
    header = pa.struct({name: pa.string() for name in ("name", "name_raw", "value", "value_raw")})
    wide = pa.unify_schemas([schema, pa.schema(
        {"key": pa.string(), "key_raw": pa.string(), "headers": pa.list_(header),
         "message_time": pa.timestamp("us", "UTC"), "partition": pa.int32(), "tombstone": pa.bool_()}
    )])
    report_messages("pyarrow-mixed-jsonl", ds.dataset("mixed-jsonl", format="json", partitioning="hive", schema=wide).to_table().to_pylist())


def read_with_spark(needle: str) -> None:
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.getOrCreate()
    schema = "stream string, offset long, time timestamp, record string, raw binary"
    for kind, data in {"parquet": spark.read.parquet("parquet"), "jsonl": spark.read.schema(schema).json("jsonl")}.items():
        report(f"spark-{kind}", [row.asDict() for row in data.collect()], len(data.where(data.record == needle).collect()))

    spark.read.parquet("mixed-parquet").collect()  # as a program does that knows only the first columns
    wide = (
        f"{schema}, key string, key_raw binary, headers array<struct<name string, name_raw binary, value string, value_raw binary>>, "
        "message_time timestamp, partition int, tombstone boolean"
    )
    for kind, data in {
        "parquet": spark.read.option("mergeSchema", "true").parquet("mixed-parquet"),
        "jsonl": spark.read.schema(wide).json("mixed-jsonl"),
    }.items():
        report_messages(f"spark-mixed-{kind}", [row.asDict(recursive=True) for row in data.collect()])
    spark.stop()


if __name__ == "__main__":
    {"pyarrow": read_with_pyarrow, "spark": read_with_spark}[sys.argv[1]](sys.argv[2])
