"""What MLflow installs to run a registered model somewhere else.

No package index has `er`, and a requirement by name could bring a stranger's package. So each model carries a wheel.
"""

import re
from base64 import urlsafe_b64encode
from hashlib import sha256
from importlib.metadata import PackageNotFoundError, distribution, version
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import yaml

import er
from er.shipped import shipped_folder

DISTRIBUTION = "er-match"
_WHEEL = "Wheel-Version: 1.0\nGenerator: er\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def pinned_dependencies() -> list[str]:
    """The packages that `er` itself requires, at the versions installed here."""
    required = (each for each in distribution(DISTRIBUTION).requires or () if ";" not in each)
    releases = {name: _installed(name).partition("+")[0] for name in (re.split(r"[^\w.-]", r)[0] for r in required)}
    return [f"{name}=={release}" for name, release in releases.items() if release]


def write_wheel(folder: Path) -> Path:
    """Pack the running code and the shipped models. Returns the wheel's path within the folder."""
    installed, package = distribution(DISTRIBUTION), Path(er.__file__).parent
    files = {
        f"{prefix}/{path.relative_to(root).as_posix()}": path.read_bytes()
        for prefix, root in (("er", package), ("er/models", shipped_folder("models")))
        for path in sorted(root.rglob("*"))
        if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in path.relative_to(root).parts)
    }
    stem = f"{DISTRIBUTION.replace('-', '_')}-{installed.version}"
    info = f"{stem}.dist-info"
    licenses = (f"licenses/{each}" for each in installed.metadata.get_all("License-File") or ())
    for name in ("METADATA", "entry_points.txt", *licenses):
        files[f"{info}/{name}"] = (installed.read_text(name) or "").encode()
    files[f"{info}/WHEEL"] = _WHEEL.encode()
    record = "".join(f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    # MLflow reuses an environment whose requirements read the same, so other code must have another path.
    wheel = Path("wheels", sha256(record.encode()).hexdigest()[:12], f"{stem}-py3-none-any.whl")
    (folder / wheel).parent.mkdir(parents=True)
    with ZipFile(folder / wheel, "w") as archive:
        for name, content in files.items():
            archive.writestr(ZipInfo(name), content, ZIP_DEFLATED)
    return wheel


def install_torch_first(model: Path) -> None:
    """Have the model's environment take the build of PyTorch that is installed here, such as the one for CPUs.

    PyPI's build for Linux brings gigabytes of CUDA. MLflow installs the `build_dependencies` in a step of their own,
    so that PyTorch's site is not asked for every other package.
    """
    release, _, build = _installed("torch").partition("+")
    if re.fullmatch(r"cpu|cu[0-9]+", build):
        path = model / "python_env.yaml"
        environment = yaml.safe_load(path.read_text(encoding="utf-8"))
        links = f"--find-links=https://download.pytorch.org/whl/{build}/torch/"
        environment["build_dependencies"] += [links, f"torch=={release}+{build}"]
        path.write_text(yaml.safe_dump(environment, sort_keys=False), encoding="utf-8")


def _installed(name: str) -> str:
    """Empty if it is missing, as when a package such as faiss-gpu takes its place."""
    try:
        return version(name)
    except PackageNotFoundError:
        return ""


def _digest(content: bytes) -> str:
    return urlsafe_b64encode(sha256(content).digest()).rstrip(b"=").decode()
