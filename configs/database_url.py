"""A database's URL. Settings hold it without its secrets, which stay in this process's memory."""

import re

from discordant.configs.errors import InputError

HIDDEN = "***"
DATE_IN_QUERY = re.compile(r"(?<![:\w]):date\b")
# After a colon comes a port or, before an "@", a password.
_URL = re.compile(r"\w+(\+\w+)?://(?![^:/?\[]*:(?!\d+([/?]|$)|.*@)).*", re.DOTALL)
_PASSWORD = re.compile(r"^([\w+]+://[^:/?]*:)(.*)(?=@)", re.DOTALL)
# Any option may be a token, apart from those that say where and how to connect.
_OPTION = re.compile(r"([?&](?!(?:host|port|dbname|user|sslmode|driver)=)[^=&]+=)([^&]*)")
_whole: dict[str, str] = {}


def without_secrets(url: object) -> str:
    """Return the URL as outputs, logs and Prefect may have it."""
    if not isinstance(url, str) or not _URL.fullmatch(url):
        raise InputError(
            "--database is no URL, so it is not shown or used.",
            "Write it as sqlite:///PATH, duckdb:///PATH or postgresql://HOST/NAME, with any USER@ before the host.",
        )
    if (password := _PASSWORD.match(url)) and "@" in password[2]:
        raise InputError('--database has "@" twice, so it is not shown or used.', "In a password, write it as %40.")
    shown = _OPTION.sub(rf"\1{HIDDEN}", _PASSWORD.sub(rf"\1{HIDDEN}", url))
    if shown != url:
        _whole[shown] = url
    return shown


def with_secrets(shown: str) -> str:
    """Return the URL that `without_secrets` was given."""
    return _whole.get(shown, shown)
