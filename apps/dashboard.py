"""The workbench as a page. `python apps/dashboard.py` is `fairlab serve`, and takes the same options."""

import sys

from fairlab.cli import main

REFUSAL = (
    "fairlab does not run under `panel serve`, where a link can open another visitor's table. "
    "Run `fairlab serve` instead; `fairlab serve --help` lists its options for logins, TLS and proxies."
)

if __name__ == "__main__":
    raise SystemExit(main(["serve", *sys.argv[1:]]))
if __name__.startswith("bokeh_app"):
    from bokeh.io import curdoc
    from bokeh.models import Div

    print(REFUSAL, file=sys.stderr, flush=True)
    curdoc().add_root(Div(text=REFUSAL))
