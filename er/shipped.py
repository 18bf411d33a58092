"""The folders that come with the package."""

from pathlib import Path


def shipped_folder(name: str) -> Path:
    """`models` or `data`: inside the package when it came from a wheel, and beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name
