"""Lets pip install this folder without a network, and without any build tool."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile
from pathlib import Path

_WHEEL = b"Wheel-Version: 1.0\nGenerator: warpjudge\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    name, release, code = _describe()
    files = {f"{name}/{path.relative_to(code)}": path.read_bytes() for path in _files_in(code)}
    info = f"{release}.dist-info"
    files |= {f"{info}/METADATA": Path("PKG-INFO").read_bytes(), f"{info}/WHEEL": _WHEEL}
    record = io.StringIO()
    for path, contents in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=")
        quoted = path.replace('"', '""')
        record.write(f'"{quoted}",sha256={digest.decode()},{len(contents)}\n')
    files[f"{info}/RECORD"] = f"{record.getvalue()}{info}/RECORD,,\n".encode()
    wheel = Path(wheel_directory, f"{release}-py3-none-any.whl")
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, contents in files.items():
            archive.writestr(path, contents)
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    _, release, code = _describe()
    top = map(Path, ("pyproject.toml", "PKG-INFO", "README.md", "_backend.py"))
    sdist = Path(sdist_directory, f"{release}.tar.gz")
    with tarfile.open(sdist, "w:gz") as archive:
        for path in (*top, *_files_in(code)):
            archive.add(path, f"{release}/{path}")
    return sdist.name


def _describe() -> tuple[str, str, Path]:
    """The package's name, that with its version, and the folder of its code."""
    (metadata,) = Path("build").glob("*/metadata.json")
    name = json.loads(metadata.read_bytes())["id"]
    version = Path("PKG-INFO").read_text(encoding="utf-8").split("\nVersion: ")[1].split()[0]
    return name, f"{name}-{version}", metadata.parent


def _files_in(folder: Path) -> list[Path]:
    return sorted(p for p in folder.rglob("*") if p.is_file() and "__pycache__" not in p.parts)
