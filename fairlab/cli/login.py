"""The passwords of a served page."""

import json
import os
import secrets
from pathlib import Path
from typing import Any

from fairlab.cli.serve_options import PASSWORD
from fairlab.errors import InputError

_FILE_ENDINGS = {".json", ".txt", ".csv", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".env"}


def login_settings(basic_auth: str | None) -> dict[str, Any]:
    """Panel's arguments for the login that the flag, or else the environment, asks for; none if neither does."""
    accepted = os.environ.get(PASSWORD) if basic_auth is None else _accepted(basic_auth)
    if accepted is None:
        return {}
    if not accepted:
        raise InputError(f"The password is empty. Give one with --basic-auth or {PASSWORD}, or leave both out.")
    # Panel's own pages fetch their pictures from a CDN.
    page = str(Path(__file__).with_name("login.html"))
    pages = {"login_template": page, "logout_template": page}
    return {"basic_auth": accepted, "cookie_secret": secrets.token_hex(), **pages}


def _accepted(given: str) -> str | dict[str, str]:
    """A file is read here and once. Panel would take the name of a missing file as the password."""
    if os.path.isfile(given):
        return _users(Path(given))
    if Path(given).suffix.lower() in _FILE_ENDINGS or "/" in given or os.sep in given or os.path.isdir(given):
        raise InputError(
            f"--basic-auth names a file that is not there: {given}. If that is the password itself, put it in "
            f"the environment variable {PASSWORD}."
        )
    return given


def _users(path: Path) -> dict[str, str]:
    wanted = f'{path} must be JSON of the form {{"user": "password"}}, with no name or password empty.'
    try:
        users = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(wanted) from error
    if not (isinstance(users, dict) and users and all(isinstance(t, str) and t for t in (*users, *users.values()))):
        raise InputError(wanted)
    return users
