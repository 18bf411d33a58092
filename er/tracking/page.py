"""MLflow's own page, on this machine only."""

import os
import signal
import socket
import subprocess
import sys
import time
import webbrowser
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryFile

from er.errors import UserError
from er.tracking.runs import is_embedded, main_experiment, ready_uri, server
from er.tracking.store import DATABASE, artifact_root

LOOPBACK = "127.0.0.1"


def open_page(workspace: Path, port: int, browser: bool) -> None:
    """Print the address of the list of runs. For runs kept in the workspace, serve it until interrupted."""
    if (address := server()) and address.startswith("http"):
        _show(address, workspace, browser)
        return
    if is_embedded(workspace) and not (workspace / DATABASE).exists():
        raise UserError(f"{workspace} has no MLflow runs yet. `er train` logs one.")
    port = _free_port(port)
    command = [sys.executable, "-m", "mlflow", "server", "--host", LOOPBACK, "--port", str(port), "--workers", "1"]
    command += ["--allowed-hosts", f"{LOOPBACK}:{port},localhost:{port}", "--no-serve-artifacts"]
    command += ["--default-artifact-root", artifact_root(workspace)]
    settings = {"MLFLOW_BACKEND_STORE_URI": ready_uri(workspace), "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):
        signal.signal(getattr(signal, name), signal.default_int_handler)
    with (
        TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(command, env=os.environ | settings, stdout=log, stderr=log, start_new_session=True) as process,
    ):
        try:
            while process.poll() is None and not _answers(port):
                time.sleep(0.2)
            if process.poll() is None:
                _show(f"http://{LOOPBACK}:{port}", workspace, browser)
            process.wait()
            log.seek(0)
            raise UserError(f"MLflow's server stopped: {''.join(log.readlines()[-3:]).strip()}")
        except KeyboardInterrupt:
            pass
        finally:
            _stop(process)


def _show(address: str, workspace: Path, browser: bool) -> None:
    with suppress(UserError):  # a server that does not answer us may still answer the user's browser
        if experiment := main_experiment(workspace):
            address = f"{address.rstrip('/')}/#/experiments/{experiment}/runs?workflowType=machine_learning"
    print(address, flush=True)
    if browser:
        webbrowser.open(address)


def _free_port(wanted: int) -> int:
    try:
        with socket.create_server((LOOPBACK, wanted)) as probe:
            return probe.getsockname()[1]
    except OSError as error:
        raise UserError(f"Cannot use port {wanted}: {error.strerror}. Choose another with --port.") from None


def _answers(port: int) -> bool:
    connection = HTTPConnection(LOOPBACK, port, timeout=2)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


def _stop(process: subprocess.Popen) -> None:
    """MLflow's command starts the real server as a child, so the whole group is stopped."""
    if sys.platform == "win32":
        process.terminate()
    else:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
