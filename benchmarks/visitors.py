"""Thirty visitors at once on loopback each upload a synthetic table, work and leave, round after round.

The visitors speak the page's protocol without a browser, so that the cores are left to the server.
"""

import argparse
import re
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil

import fairlab
from tests.serving import Visitor, running

# After the Overview each visitor opens one of these: its place among the tabs, and what it sends with its result.
SCREENS = {"Rules": (5, r"lead.*? rules"), "Distances": (4, r'"Image"'), "Audit": (6, r"statement lead")}
MOST_GROWTH = 0.10


def table_for(number: int, rows: int) -> bytes:
    """Its outcome's name and its groups carry the visitor's mark."""
    table, _ = fairlab.load_example("loans", rows=rows, seed=number)
    table = table[["sex", *table.select_dtypes("number").columns[:3], "decision"]]
    table["sex"] = f"mark{number}x" + table["sex"].astype(str)
    return table.rename(columns={"decision": f"decision mark{number}x"}).to_csv(index=False).encode()


def visit(address: str, rows: int, number: int) -> None:
    visitor, mark = Visitor(address, patience=1_800), f"mark{number}x"
    visitor.upload(f"{mark}.csv", table_for(number, rows))
    visitor.wait_for(f"lead.*?{mark}")
    visitor.open_screen(*list(SCREENS.values())[number % len(SCREENS)])
    visitor.leave()
    assert set(re.findall(r"mark\d+x", visitor.heard)) == {mark}, "a visitor was sent another's data"
    assert "failed unexpectedly" not in visitor.heard


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"visitors": 30, "rounds": 10, "rows": 500}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    asked, held = parser.parse_args(), []
    with running("fairlab", "serve", "--no-browser") as server, ThreadPoolExecutor(asked.visitors) as visitors:
        process = psutil.Process(server.pid)
        for turn in range(asked.rounds):
            start, numbers = time.perf_counter(), range(turn * asked.visitors, (turn + 1) * asked.visitors)
            list(visitors.map(partial(visit, server.address, asked.rows), numbers))
            seconds, peak = time.perf_counter() - start, process.memory_info().rss / 1e6
            time.sleep(25)  # the server waits a little before it drops a closed page
            held.append(process.memory_info().rss / 1e6)
            print(
                f"Round {turn + 1}: {asked.visitors} visitors in {seconds:.0f} s, each sent only their own mark; "
                f"{peak:,.0f} MB as they left, {held[-1]:,.0f} MB afterwards, with their work kept",
                flush=True,
            )
    if len(held) > 2:
        print(f"From round 2 to round {len(held)}: {held[-1] / held[1] - 1:+.1%}; the target is {MOST_GROWTH:.0%}")


if __name__ == "__main__":
    main()
