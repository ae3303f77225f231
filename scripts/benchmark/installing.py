"""The peers' own environment."""

import os
import subprocess
import sys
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
