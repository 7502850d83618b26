"""No thread may load torch or Polars: SciPy and scikit-learn, at work in another, would find them half loaded."""

import subprocess
import sys

SCRIPT = """
import os, sys, threading

class Watch:
    def find_spec(self, name, *_):
        if name in ("torch", "polars") and threading.current_thread() is not threading.main_thread():
            print("loaded in a thread:", name)

sys.meta_path.insert(0, Watch())
os.sched_getaffinity = lambda _: {0, 1}
import fairlab
from fairlab.cli import main
"""


def in_a_new_python(code, folder):
    ended = subprocess.run([sys.executable, "-c", SCRIPT + code], capture_output=True, text=True, cwd=folder)
    assert ended.returncode == 0, ended.stderr
    assert "loaded in a thread" not in ended.stdout


def test_the_command_loads_them_before_its_threads(tmp_path):
    in_a_new_python("sys.exit(main(['report', '--example', 'german']))", tmp_path)


def test_the_workbench_loads_them_before_its_jobs_and_python_can_end_among_those(tmp_path):
    code = """
import asyncio
bench = fairlab.ui.Workbench(*fairlab.load_example("loans", rows=300))
bench.findings
async def leave():
    for job in bench._state.jobs.values():
        job.request()
    await asyncio.sleep(0.3)
asyncio.run(leave())
"""
    in_a_new_python(code, tmp_path)
