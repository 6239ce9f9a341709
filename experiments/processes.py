"""A whole Python process, timed from outside."""

import os
import subprocess
import sys
from typing import NamedTuple

# A child's peak memory starts from its parent's, so the parent must be small.
LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
done = subprocess.run(sys.argv[1:], capture_output=True, text=True, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
print(done.stdout)
"""


class Process(NamedTuple):
    seconds: float
    megabytes: int  # at its peak
    output: str


def process(arguments, folder):
    command = [sys.executable, "-c", LAUNCHER, sys.executable, *arguments]
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # an install has its bytecode
    told = subprocess.check_output(command, cwd=folder, env=environment, text=True)
    figures, output = told.split("\n", 1)
    seconds, kilobytes = figures.split()
    return Process(round(float(seconds), 2), int(kilobytes) // 1024, output)
