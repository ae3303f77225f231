"""What benchmarks install, each in an environment of its own."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path

HERE = Path(__file__).parent
# No peer is to report its use to anyone.
ENVIRONMENT = os.environ | {
    "PYTHONPATH": str(HERE.parent),
    "BURR_TELEMETRY_ENABLED": "false",
    "HAMILTON_TELEMETRY_ENABLED": "false",
    "LANGSMITH_TRACING": "false",
}


def peers_python():
    folder, uv = HERE.parent.parent / ".venv-peers", Path(sys.executable).with_name("uv")
    if not folder.exists():
        subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder], check=True)
    install = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", folder]
    subprocess.run([*install, "--requirements", HERE / "requirements.txt"], check=True)
    return folder / "bin" / "python"


def source_of(requirement, folder, needs=None):
    """A source distribution, unpacked; and with `needs`, a Python that has it installed."""
    name, uv = requirement.partition("=")[0], Path(sys.executable).with_name("uv")
    fetch = "download", "--quiet", "--no-deps", "--no-binary", name, "--dest", folder, requirement
    subprocess.run([sys.executable, "-m", "pip", *fetch], check=True)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extractall(folder / "source", filter="data")
    (root,), own = (folder / "source").iterdir(), folder / "venv"
    if needs is not None:
        subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, own], check=True)
        install = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", own]
        subprocess.run([*install, "--editable", root, *needs], check=True)
    return root, own / "bin" / "python"


def with_packages(folder, *requirements):
    """Lets this process import them, with the project's environment left as it is."""
    install = [
        Path(sys.executable).with_name("uv"),
        "pip",
        "install",
        "--quiet",
        "--target",
        folder,
    ]
    subprocess.run([*install, "--python", sys.executable, *requirements], check=True)
    sys.path.append(str(folder))
