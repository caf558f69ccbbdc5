"""Fork the window's child processes from one that has imported the package already.

Starting Python and importing it would otherwise take half of each window test's time.
"""

import gc
import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from hbb2obb_gui.core.jobs import serve_parent
from hbb2obb_gui.review.index.build import ONE_THREAD

PRELOADED = (
    "chardet",
    "cv2",
    "hbb2obb_gui.dataset.formats.predictions.opening",
    "hbb2obb_gui.review.appearance.judging",
    "hbb2obb_gui.review.index.service",
    "numpy.ma",
    "numpy.random",
)


class ForkServer:
    def __init__(self):
        self._socket, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-P", "-m", __name__]
            self._process = subprocess.Popen(command, stdin=theirs, env=os.environ | ONE_THREAD)
        self._connection, self._lock = Connection(os.dup(self._socket.fileno())), threading.Lock()

    def spawn(self, child):
        """In place of `jobs._spawn`."""
        (its_input, our_output), (our_input, its_output) = os.pipe(), os.pipe()
        request = os.environ | child.environment, Path.cwd(), child.low_priority
        with self._lock, Path(child.log or os.devnull).open("wb") as log:
            self._connection.send(request)
            socket.send_fds(self._socket, [b"."], [its_input, its_output, log.fileno()])
            pid = self._connection.recv()
        os.close(its_input)
        os.close(its_output)
        return Forked(self, pid, os.fdopen(our_output, "wb"), os.fdopen(our_input, "rb"))

    def status_of(self, pid):
        with self._lock:
            self._connection.send(pid)
            return self._connection.recv()

    def close(self):
        self._process.kill()
        self._process.wait()
        self._connection.close()
        self._socket.close()


class Forked:
    """As much of a `Popen` as a job uses."""

    def __init__(self, server, pid, stdin, stdout):
        self._server, self.pid, self.stdin, self.stdout = server, pid, stdin, stdout
        self.returncode, self._process = None, psutil.Process(pid)

    def kill(self):
        with suppress(psutil.NoSuchProcess):
            self._process.kill()

    def wait(self):
        """A job waits only once the child has closed its output, by ending."""
        self.returncode = self._server.status_of(self.pid)


def serve(parent, connection):
    while True:
        request = connection.recv()
        if isinstance(request, int):
            connection.send(os.waitstatus_to_exitcode(os.waitpid(request, 0)[1]))
            continue
        streams = socket.recv_fds(parent, 1, 3)[1]
        if not (pid := os.fork()):
            become_child(streams, *request)
        for stream in streams:
            os.close(stream)
        connection.send(pid)


def become_child(streams, environment, folder, low_priority):
    try:
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        os.environ.clear()
        os.environ.update(environment)
        os.chdir(folder)
        serve_parent(low_priority)
    finally:
        os._exit(1)


if __name__ == "__main__":
    for module in PRELOADED:
        import_module(module)
    gc.freeze()  # A child's collections would otherwise copy every page.
    serve(socket.socket(fileno=0), Connection(0))
