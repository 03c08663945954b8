"""Times every interface, each in a process of its own: `python -m benchmarks [NAME...]`."""

import os
import sys

NAMES = ["op", "crf", "pipeline", "training", "inference", "commands", "memory"]

for name in sys.argv[1:] or NAMES:
    if name not in NAMES:
        sys.exit(f"The benchmarks are: {', '.join(NAMES)}")
    print(f"## {name}\n", flush=True)
    command = [sys.executable, "-m", f"benchmarks.{name}"]
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if status:
        sys.exit(f"{name} failed")
    print(f"Peak memory of the process: {usage.ru_maxrss / 1024:.0f} MB\n", flush=True)
