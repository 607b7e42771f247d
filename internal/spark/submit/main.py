"""Gives driver.run each job in jobs.json. Package submit starts it with spark-submit."""

from concurrent.futures import ThreadPoolExecutor
import json
from pathlib import Path
import sys

from pyspark.sql import SparkSession

import driver

# The statements depend on these, whatever the cluster's defaults are.
SETTINGS = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
    # Bind parameters to the plan; neither paste them into the text nor expand ${...}.
    "spark.sql.legacy.parameterSubstitution.constantsOnly": "true",
    "spark.sql.variable.substitute": "false",
    # Each step of a statement takes the analyzer a few passes.
    "spark.sql.analyzer.maxIterations": "10000",
    # One method for a whole statement would be too long for the JVM to compile.
    "spark.sql.codegen.wholeStage": "false",
}

# One job seldom keeps a cluster busy while the driver plans it.
JOBS_AT_ONCE = 4


def new_session(spark: SparkSession) -> SparkSession:
    session = spark.newSession()
    for name, setting in (SETTINGS | driver.SETTINGS).items():
        session.conf.set(name, setting)
    return session


def main() -> None:
    spark = SparkSession.builder.getOrCreate()
    if int(spark.version.split(".")[0]) < 4:
        raise RuntimeError(f"this is Spark {spark.version}, and the query needs Spark 4")
    jobs = json.loads(Path("jobs.json").read_text(encoding="utf-8"))
    with ThreadPoolExecutor(JOBS_AT_ONCE) as pool:
        list(pool.map(lambda job: driver.run(new_session(spark), job), jobs))
    spark.stop()


if __name__ == "__main__":
    try:
        main()
    except Exception as failure:
        Path("failure.txt").write_text(str(failure), encoding="utf-8", errors="replace")
        sys.exit(1)
