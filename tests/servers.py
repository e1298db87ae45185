"""Run `nmt_export serve` on free loopback ports."""

import contextlib
import socket
import subprocess
import sys
from types import SimpleNamespace


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in sockets]


@contextlib.contextmanager
def serving(*arguments):
    port, rest_port = free_ports(2)
    command = [
        sys.executable,
        "-m",
        "nmt_export",
        "serve",
        *map(str, arguments),
        f"--port={port}",
        f"--rest_api_port={rest_port}",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            site = process.stdout.readline().split()[1].rstrip("/")
            yield SimpleNamespace(
                site=site, url=f"{site}/v1/models/nmt", grpc=f"127.0.0.1:{port}", process=process
            )
        finally:
            process.terminate()
    assert process.returncode == 0
