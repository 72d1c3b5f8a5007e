"""A rank to which something happens: `mishap.py WHAT WHO`, and then `initialize`'s arguments."""

import os
import signal
import subprocess
import sys
import time

import numpy as np

import unified as un
from unified import distributed as dist

MISHAPS = {
    "killed": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "stuck": lambda: time.sleep(300),
}


def under_the_launcher(what, who):
    child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(300)"])
    print("pids", os.getpid(), child.pid)
    dist.initialize()
    dist.barrier()
    if dist.rank() == who:
        MISHAPS[what]()
    dist.barrier()


def by_hand(what, who, coordinator, size, rank, timeout):
    dist.initialize(coordinator, int(size), int(rank), float(timeout))
    with un.backend("jax"):
        total = dist.data_parallel(un.sum)
        total(np.ones(4))
        if dist.rank() == who:
            MISHAPS[what]()
        for call in (lambda: total(np.ones(4)), dist.barrier):
            try:
                call()
            except un.BackendError as error:
                print("caught", error, flush=True)
    if what == "killed":
        print("alive", dist.alive(), flush=True)


if __name__ == "__main__":
    what, who, *arguments = sys.argv[1:]
    (by_hand if arguments else under_the_launcher)(what, int(who), *arguments)
