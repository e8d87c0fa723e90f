"""Times an update in a Galaxy server on the loopback interface, from submission to result."""

import json
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import requests

_POLL_INTERVAL_SECONDS = 0.2


class GalaxyClient:
    """A client of Galaxy's API that works in a new history of a new user.

    Args:
        url: The server's base URL.
        admin_key: An administrator's API key, which is used to create the user.
    """

    def __init__(self, url: str, admin_key: str) -> None:
        self._url = url
        self._api_key = admin_key
        account = {"username": "timer", "email": "timer@example.org", "password": admin_key}
        user = self._send_request("POST", "users", json=account)
        self._api_key = self._send_request("POST", f"users/{user['id']}/api_key")
        self._history_id = self._send_request("POST", "histories", json={})["id"]

    def time_update(self, reference_directory: Path, queries_path: Path) -> float:
        """Return the duration of one update job in seconds, excluding the upload of its inputs."""
        archive_path = Path(shutil.make_archive(str(reference_directory), "tar", reference_directory))
        inputs = {
            "reference": self._upload_file(archive_path, "tar"),
            "queries": {"values": [self._upload_file(queries_path, "fasta")]},
        }
        start_time = time.perf_counter()
        self._run_job("tools", json={"tool_id": "cladeweave_update", "history_id": self._history_id, "inputs": inputs})
        return time.perf_counter() - start_time

    def _send_request(self, method: str, endpoint: str, **request_options: Any) -> Any:
        url = f"{self._url}/api/{endpoint}"
        response = requests.request(method, url, headers={"x-api-key": self._api_key}, **request_options)
        response.raise_for_status()
        return response.json()

    def _run_job(self, endpoint: str, **request_options: Any) -> dict[str, str]:
        """Submit a job, wait until it finishes, and return its first output in the form of a tool input."""
        submission = self._send_request("POST", endpoint, **request_options)
        job_id = submission["jobs"][0]["id"]
        while True:
            job = self._send_request("GET", f"jobs/{job_id}")
            if job["state"] == "ok":
                return {"src": "hda", "id": submission["outputs"][0]["id"]}
            if job["state"] == "error":
                raise SystemExit(f"Galaxy job {job_id} of the tool {job['tool_id']} failed")
            time.sleep(_POLL_INTERVAL_SECONDS)

    def _upload_file(self, path: Path, datatype: str) -> dict[str, str]:
        targets = [{"destination": {"type": "hdas"}, "elements": [{"src": "files", "ext": datatype}]}]
        form = {"history_id": self._history_id, "targets": json.dumps(targets)}
        with path.open("rb") as file:
            return self._run_job("tools/fetch", data=form, files={"files_0|file_data": file})


@contextmanager
def serve_galaxy(repository_root: Path, environment: Mapping[str, str]) -> Iterator[GalaxyClient]:
    """Start the tests' Galaxy server with the extra variables in `environment`, and yield a client for it."""
    with subprocess.Popen(
        [repository_root / "tests/engines/galaxy", "serve"],
        stdout=subprocess.PIPE,
        text=True,
        env={**os.environ, **environment},
        start_new_session=True,
    ) as server:
        try:
            assert server.stdout is not None
            url, admin_key = server.stdout.readline().split()
            yield GalaxyClient(url, admin_key)
        finally:
            os.killpg(server.pid, signal.SIGTERM)
