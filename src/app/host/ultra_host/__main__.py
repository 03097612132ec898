"""Serves one app until standard input closes. Its first line is the configuration."""

import asyncio
import contextlib
import logging
import os
import socket
import sqlite3
import sys
import threading
from pathlib import Path

import uvicorn

from .config import Config
from .errors import StartError
from .runtime import Runtime
from .scheduler import Scheduler
from .web import application


class Server(uvicorn.Server):
    def __init__(self, config: Config) -> None:
        self._runtime = Runtime(config)
        self._scheduler = Scheduler(self._runtime.app, self._runtime.worker)
        app = application(config, self._runtime)
        # Forwarding headers are the guard's to judge.
        options = uvicorn.Config(
            app, lifespan="off", ws="none", proxy_headers=False, log_config=None, timeout_graceful_shutdown=1
        )
        super().__init__(options)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._runtime.worker.recover()
        self._timers = asyncio.create_task(self._scheduler.run())
        for listener in sockets or []:
            host, port = listener.getsockname()[:2]
            print(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}", flush=True)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._timers.cancel()
        self._runtime.app.streams.close()
        await super().shutdown(sockets)
        await self._runtime.worker.stop()


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise StartError(f"can't listen on {host}, port {port}: {error.strerror}") from error
    # Without this, a reply's body waits 40 ms for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def read_key_files() -> None:
    """Compose hands a secret over as a file, and Ultra takes keys only from the environment."""
    for name, path in list(os.environ.items()):
        if name.endswith("_API_KEY_FILE"):
            os.environ[name.removesuffix("_FILE")] = Path(path).read_text(encoding="utf-8").strip()


def stop_with_parent(server: Server) -> None:
    while os.read(0, 4096):
        pass
    server.should_exit = True
    # A handler's thread that never returns would keep the process, and the database's lock.
    threading.Event().wait(2)
    os._exit(0)


def main() -> int:
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.WARNING)
    config = Config.parse(sys.stdin.buffer.readline())
    sys.dont_write_bytecode = True
    sys.path.append(str(config.folder))
    try:
        read_key_files()
        server = Server(config)
        listener = listen(config.host, config.port)
    except (StartError, OSError, sqlite3.Error) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    threading.Thread(target=stop_with_parent, args=[server], daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(server.serve([listener]))
    return 0


if __name__ == "__main__":
    sys.exit(main())
