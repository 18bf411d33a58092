"""Where the workspace is."""

from pathlib import Path

from er.errors import UserError

DEFAULT_WORKSPACE = Path(".er")
VERDICTS_FILE = "verdicts.sqlite"
MODELS_FOLDER = "models"


def workspace_folder(workspace: str | Path | None) -> Path:
    """The folder that was named, or the default. It need not exist."""
    folder = DEFAULT_WORKSPACE if workspace is None else Path(workspace)
    if workspace is not None and folder.exists() and not folder.is_dir():
        raise UserError(f"The workspace {folder} is a file. Name a folder.")
    return folder


def create_workspace(folder: Path) -> None:
    """A new workspace is private and hidden from Git, as it holds rows of the user's tables."""
    try:
        if not folder.is_dir():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (folder / ".gitignore").write_text("*\n", encoding="utf-8")
    except OSError as error:
        raise UserError(f"Cannot create the workspace {folder}: {error.strerror}.") from None
