"""Builds the web example and serves it. It needs the `sdk` extra.

Once built, this folder is a static site that any web server can hold.
"""

import argparse
import shutil
import sys
from contextlib import chdir, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playsmith.cli import main as playsmith

HERE = Path(__file__).resolve().parent
COMMANDS = (
    "sdk web --out build/playsmith",
    "bundle dqn.yaml --env python:hunters:Hunters --out build/dqn.playsmith --seed 0",
    "bundle ppo.yaml --env python:hunters:Hunters --out build/ppo.playsmith --seed 0",
)


class Handler(SimpleHTTPRequestHandler):
    def guess_type(self, path):  # Windows may have .js registered as plain text
        return "text/javascript" if path.endswith(".js") else super().guess_type(path)

    def log_message(self, *_):
        pass


def build():
    shutil.rmtree(HERE / "build", ignore_errors=True)
    with chdir(HERE):
        for command in COMMANDS:
            if status := playsmith(command.split()):
                sys.exit(status)


def server(host, port):
    return ThreadingHTTPServer((host, port), partial(Handler, directory=HERE))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--host", default="127.0.0.1", help="0.0.0.0 lets a phone nearby connect")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--build-only", action="store_true")
    arguments = parser.parse_args()
    build()
    if not arguments.build_only:
        try:
            web = server(arguments.host, arguments.port)
        except (OSError, OverflowError) as error:
            parser.error(f"{error}. Choose another --port or --host.")
        print(f"Play at http://{arguments.host}:{web.server_port}/ (Ctrl+C stops)", flush=True)
        with web, suppress(KeyboardInterrupt):
            web.serve_forever()
