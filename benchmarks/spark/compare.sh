#!/usr/bin/env bash
# Runs one windowed word count (10 s sliding by 1 s, write-ahead log on) on
# streamctl and on Spark Streaming, and prints both and the ratio.
#   SPARK_JARS=<folder> compare.sh [FILE]
# Without FILE it makes 200 MB of log lines. It needs Go, Python 3 and a JDK;
# `pip install pyspark` brings the jars. Stores and logs go under $TMPDIR.
#
# streamctl's time is the median of three whole processes, each on a fresh store.
# Spark's runs from its first record to its last count, in a JVM that has already
# made one pass, so it leaves out start-up. Both wait for their last batch to end.
set -euo pipefail
: "${SPARK_JARS:?set SPARK_JARS to the folder that holds the Spark jars}"
here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

corpus=${1:-$scratch/corpus.txt}
if (($# == 0)); then
  python3 "$here/corpus.py" 200 >"$corpus"
elif [[ ! -f $corpus ]]; then
  echo "compare.sh: $corpus is not a file" >&2
  exit 2
fi
CGO_ENABLED=0 go build -C "$here/../.." -o "$scratch/streamctl" ./cmd/streamctl

python3 - "$here" "$scratch" "$corpus" <<'PYTHON'
import json, os, pathlib, shutil, statistics, subprocess, sys, time

here, scratch, corpus = sys.argv[1:]


def measure(*command):
    """Returns a command's output, wall seconds and peak resident megabytes."""
    start = time.monotonic()
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"compare.sh: {' '.join(command)} failed")
    unit = 1 if sys.platform == "darwin" else 1024
    return output, time.monotonic() - start, usage.ru_maxrss * unit / 1e6


times, peaks = [], []
for _ in range(3):
    run = pathlib.Path(scratch, "run")
    _, seconds, peak = measure(
        f"{scratch}/streamctl", "run", "--dir", f"{run}/store", "--stream", "logs", "--job", "words",
        "--words", "--window", "10s", "--slide", "1s", "--top", "10", "--drain", "--out", f"{run}/out", corpus)
    if not any((run / "out").rglob("*.jsonl")):
        sys.exit("compare.sh: streamctl wrote no rows")
    shutil.rmtree(run)
    times.append(seconds)
    peaks.append(peak)
ours = statistics.median(times)
print(f"corpus     {os.path.getsize(corpus) / 1e6:.0f} MB")
print(f"streamctl  {ours:.2f} s, {statistics.median(peaks):.0f} MB peak RSS "
      f"(runs: {', '.join(f'{s:.2f} s {p:.0f} MB' for s, p in zip(times, peaks))})", flush=True)

output, _, peak = measure("bash", f"{here}/bench.sh", "--file", corpus, "--threads", "3", "--wal", "on", "--warmup", "1")
spark = json.loads(output)
print(f"Spark      {spark['seconds']:.2f} s, {peak:.0f} MB peak RSS (version {spark['spark']})")
print(f"ratio      {spark['seconds'] / ours:.2f} (Spark's time over streamctl's)")
PYTHON
