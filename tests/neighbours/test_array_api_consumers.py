import os
import subprocess
import sys
from pathlib import Path


def test_unchanged_libraries_run_under_grad_and_under_function():
    # SciPy reads the variable when it is imported, hence a process of its own.
    script = Path(__file__).with_name("array_api_consumers.py")
    environment = {**os.environ, "SCIPY_ARRAY_API": "1"}
    subprocess.run([sys.executable, "-W", "error", script], env=environment, check=True)
