"""What `fairlab report` does."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterable

from fairlab._utils.devices import resolve_device
from fairlab._utils.frames import listing
from fairlab.analysis.pipeline import Pipeline
from fairlab.audit.findings import Findings
from fairlab.cli.options import LIMIT_BROKEN
from fairlab.cli.report_inputs import inputs
from fairlab.data.guesses import unconfirmed
from fairlab.errors import InputError
from fairlab.io.writing import require_folder, write_atomically


def write_report(arguments: Namespace) -> int:
    """The findings go to standard output as soon as they are known, and all else to standard error.

    Returns the exit status.
    """
    outputs = [path for path in (arguments.output, arguments.json) if path is not None]
    paths = [
        os.path.realpath(path) for path in (*outputs, arguments.file, arguments.analysis, arguments.settings) if path
    ]
    if len(set(paths)) < len(paths):
        raise InputError("One file is named twice, so it would be overwritten. Give each output a name of its own.")
    for path in outputs:
        require_folder(path)
    least = arguments.least_impact_ratio
    if least is not None and not 0 < least <= 1:
        raise InputError(f"--least-impact-ratio must be above 0 and at most 1, not {least}.")
    resolve_device(arguments.device)

    source, dataset, choices, guessed = inputs(arguments)
    _tell(dataset.account_text)
    if unused := [name for name in dataset.frame.columns if dataset.spec.role(name) in ("id", "ignored")]:
        _tell(f"Columns that you left out: {listing(unused, 20)}.")
    if dataset.left_out:
        _tell(dataset.left_out_text)
    steps = Pipeline(source, dataset, choices, arguments.device, lambda step: _tell(f"{step}…"), guessed=guessed)
    early = {"findings": lambda found: _show(found, unconfirmed(guessed, dataset.spec))}
    results, appendix = (
        steps.together("with_appendix", **early)
        if arguments.appendix or arguments.sensitivity
        else (steps.together("results", **early), None)
    )
    write_atomically(
        arguments.output, results.report(appendix, include_rows=arguments.include_rows, note=arguments.note)
    )
    if arguments.json is not None:
        write_atomically(arguments.json, json.dumps(results.figures(appendix), indent=2, ensure_ascii=False) + "\n")
    _tell(f"Wrote {' and '.join(map(str, outputs))}.", *(appendix.omitted if appendix else []))
    if least is not None and (broken := results.findings.under_limit(least)):
        _tell(broken)
        return LIMIT_BROKEN
    return 0


def _show(found: Findings, guesses: Iterable[str]) -> None:
    _tell(*(f"Unconfirmed guess: {text}" for text in guesses), *(f"Caution: {text}" for text in found.cautions))
    print(f"{found.summary}\n", end="", flush=True)


def _tell(*lines: str) -> None:
    for line in lines:
        print(f"{line}\n", end="", file=sys.stderr, flush=True)  # in one piece, as steps speak from their threads
