"""A real S3 server for tests: SeaweedFS, on free loopback ports."""

import json
import shutil
import subprocess
import time
from contextlib import suppress

import pytest

from processes import free_ports

_KEY, _SECRET = "dummy-key", "dummy-secret"
_PARTS = "master", "volume", "filer", "s3"
_START_SECONDS = 90


class S3Server:
    """Serves one bucket out of `folder`. As a context manager it starts, and is killed at the end.

    Clients need `environment`. After `kill()`, `start()` brings back the same data and port.
    """

    bucket = "krein"

    def __init__(self, folder):
        if shutil.which("weed") is None:
            pytest.skip("SeaweedFS is absent; put `weed` on PATH")
        self._folder = folder
        self._process = None
        names = [f"{part}.port{suffix}" for part in _PARTS for suffix in ("", ".grpc")]
        self._ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": _KEY,
            "AWS_SECRET_ACCESS_KEY": _SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        keys = [{"accessKey": _KEY, "secretKey": _SECRET}]
        identity = {"name": "test", "credentials": keys, "actions": ["Admin"]}
        (folder / "data").mkdir(parents=True)
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def url(self, name):
        return f"s3://{self.bucket}/{name}"

    def client(self):
        """An obstore client of the whole bucket, for looking behind the scenes."""
        from obstore.store import S3Store

        return S3Store(
            self.bucket,
            endpoint=self.environment["AWS_ENDPOINT_URL"],
            access_key_id=_KEY,
            secret_access_key=_SECRET,
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )

    def start(self):
        options = {
            "dir": self._folder / "data",
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 40,
            "volume.preStopSeconds": 0,
            "s3": "true",
            "s3.config": self._folder / "s3.json",
            "s3.port.iceberg": 0,
            **self._ports,
        }
        command = ["weed", "server", *(f"-{name}={value}" for name, value in options.items())]
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self._folder)
        try:
            self._wait_until_writable()
        except BaseException:
            self.kill()
            raise

    def kill(self):
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def _wait_until_writable(self):
        from obstore.exceptions import BaseError

        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline and self._process.poll() is None:
            with suppress(BaseError, OSError):
                self.client().put("ready", bytes(4096))  # the first write creates the bucket
                return
            time.sleep(0.2)
        raise RuntimeError(
            f"SeaweedFS did not start:\n{(self._folder / 'log').read_text()[-2000:]}"
        )
