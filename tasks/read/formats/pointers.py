"""The stand-ins that Git LFS and git-annex leave in a checkout until a large file is fetched."""

from pathlib import Path

from discordant.configs.errors import InputError

POINTER_BYTES = 64  # enough to know one by


def refuse_pointer(path: str | Path, shown: str) -> None:
    """Refuse a local file that is a pointer, or a link to an annexed file that is absent."""
    path = Path(path)
    if path.is_file():
        with path.open("rb") as file:
            refuse_pointer_content(file.read(POINTER_BYTES), shown)
    elif path.is_symlink() and "annex/objects/" in path.readlink().as_posix():
        raise _annex_error(shown)


def refuse_pointer_content(start: bytes, shown: str) -> None:
    """Refuse a file whose first bytes are those of a pointer."""
    if start.startswith(b"version https://git-lfs.github.com/spec/"):
        raise InputError(
            f"{shown} is a Git LFS pointer, which stands in for a file that has not been downloaded.",
            "Fetch the file with `git lfs pull`.",
        )
    if start.startswith(b"/annex/objects/"):
        raise _annex_error(shown)


def _annex_error(shown: str) -> InputError:
    return InputError(
        f"{shown} is a git-annex pointer, which stands in for a file that has not been downloaded.",
        "Fetch the file with `git annex get`.",
    )
