"""`python -m tests.fuzz SECONDS [TARGET…]` fuzzes each target for so long, one on each core."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.fuzz.targets import SEEDS

seconds, *names = sys.argv[1:]


def is_clean(name):
    command = [sys.executable, "-m", "tests.fuzz.run", name, seconds]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    lines = done.stdout.decode(errors="replace").splitlines()
    print(f"{name}:", "\n".join(lines[-40 if done.returncode else -1 :]), flush=True)
    return done.returncode == 0


with ThreadPoolExecutor(os.cpu_count()) as pool:
    clean = list(pool.map(is_clean, names or [target.__name__ for target in SEEDS]))
sys.exit(not all(clean))
