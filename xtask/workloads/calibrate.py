#!/usr/bin/env python3
"""Counts the verdicts of `try` on a change that changes nothing. Run it while the machine is busy."""

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

PROGRAM = """// before
static unsigned table[1 << 20];
int main(void) {
  unsigned at = 1;
  for (int i = 0; i < 400000; i++) at = at * 1664525 + 1013904223 + table[at >> 12]++;
  return at == 0;
}
"""
PATCH = """--- a/program.c
+++ b/program.c
@@ -1,2 +1,2 @@
-// before
+// after
 static unsigned table[1 << 20];
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fieldprof", required=True, type=lambda path: Path(path).resolve())
    parser.add_argument("--times", type=int, default=100)
    arguments = parser.parse_args()
    command = [arguments.fieldprof, "try", "--format", "json", "--patch", "same.diff"]
    command += ["--build", "cc -O2 program.c -o program", "--", "./program"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "program.c").write_text(PROGRAM)
        Path(folder, "same.diff").write_text(PATCH)
        runs = (subprocess.run(command, cwd=folder, capture_output=True, check=True) for _ in range(arguments.times))
        print(dict(Counter(json.loads(run.stdout)["trials"][0]["verdict"] for run in runs)))


if __name__ == "__main__":
    main()
