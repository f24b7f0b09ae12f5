"""A real PostgreSQL and a real S3 server, on loopback. Their tests are skipped where they are not installed."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


@pytest.fixture(scope="session")
def postgres():
    """Gives the URL, with its password, of a new database."""
    from sqlalchemy import create_engine, text

    if not (initdb := shutil.which("initdb") or next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None)):
        pytest.skip("PostgreSQL is not installed")
    user, port, password = None if os.getuid() else "nobody", free_port(), secrets.token_hex(8)  # it refuses root
    with tempfile.TemporaryDirectory() as folder:

        def run(*words):
            subprocess.run(words, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        def database(name):
            url = f"postgresql://analyst:{password}@127.0.0.1:{port}"
            with create_engine(f"{url}/postgres", isolation_level="AUTOCOMMIT").connect() as connection:
                connection.execute(text(f"CREATE DATABASE {name}"))
            return f"{url}/{name}"

        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)
        run(
            initdb, "-D", "data", "-U", "analyst", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync"
        )
        control = Path(initdb).with_name("pg_ctl")
        run(control, "-D", "data", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F", "start")
        yield database
        run(control, "-D", "data", "-m", "immediate", "stop")


@pytest.fixture
def bucket(tmp_path_factory, monkeypatch):
    """The URL of an empty bucket, which the environment's settings reach."""
    import fsspec

    if not (minio := shutil.which("minio")):
        pytest.skip("MinIO is not installed")
    address, secret, folder = f"127.0.0.1:{free_port()}", secrets.token_hex(8), tmp_path_factory.mktemp("minio")
    own = {"MINIO_ROOT_USER": "analyst", "MINIO_ROOT_PASSWORD": secret, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    words = [minio, "server", "--quiet", "--address", address, "--certs-dir", folder / "certs", folder / "data"]
    for name, value in {
        "ACCESS_KEY_ID": "analyst",
        "SECRET_ACCESS_KEY": secret,
        "ENDPOINT_URL": f"http://{address}",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with subprocess.Popen(words, env=own | {"HOME": str(folder)}, stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), urllib.request.urlopen(f"http://{address}/minio/health/cluster"):
                    break
                time.sleep(0.1)
            fsspec.filesystem("s3", skip_instance_cache=True).mkdir("exports")
            yield "s3://exports"
        finally:
            server.kill()
