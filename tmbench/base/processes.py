"""Child processes that never outlive the call that started them, however it ends."""

import os
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from tmbench.base.errors import ToolError

# This shell leads a child's process group. It kills the group when its input closes, which happens
# when tmbench dies.
_WATCHDOG = ("/bin/sh", "-c", "read _; kill -KILL 0")

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")
# A process, and the function that kills it with all that it has started.
_Started = tuple["subprocess.Popen[bytes]", Callable[[], None]]


class Cancelled(BaseException):
    """Ends a thread whose caller has gone. It is no Exception, so that no job reports it."""


class _Children:
    """The child processes that the threads of one pool have running."""

    def __init__(self) -> None:
        self.cancelled = False
        self.killers: set[Callable[[], None]] = set()


_lock = threading.Lock()
_pools: ContextVar[tuple[_Children, ...]] = ContextVar("pools", default=())  # outermost first


@contextmanager
def threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """Leaving by an exception, such as Ctrl-C, kills these threads' children and no others."""
    children = _Children()
    pools = (*_pools.get(), children)
    with ThreadPoolExecutor(count, initializer=lambda: _pools.set(pools)) as pool:
        try:
            yield pool
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            with _lock:
                children.cancelled = True
                for kill in children.killers:
                    kill()
            raise


def in_threads(
    count: int, work: Callable[[_Item], _Answer], items: Iterable[_Item]
) -> list[_Answer]:
    """Does the work in other threads. This one only waits, so Ctrl-C can interrupt it safely."""
    with threads(count) as pool:
        answers = []
        for future in [pool.submit(work, item) for item in items]:
            # A signal that lands in another thread is handled only once this one wakes.
            while not wait([future], timeout=0.2).done:
                pass
            answers.append(future.result())
        return answers


@contextmanager
def child(
    command: Sequence[str], folder: Path | None = None, environment: Mapping[str, str] | None = None
) -> Iterator["subprocess.Popen[bytes]"]:
    """A process with both its outputs on `stdout`. On leaving, it and its own children are dead."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with _started(command, cwd=folder, env=environment, **pipes) as process:
        yield process


def communicate(
    command: Sequence[str],
    request: bytes = b"",
    *,
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> "subprocess.CompletedProcess[bytes]":
    """Runs a process to its end, with `request` as its input."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with _started(command, cwd=folder, env=environment, **pipes) as process:
        try:
            output, errors = process.communicate(request, timeout)
        except subprocess.TimeoutExpired:
            raise ToolError(f"{command[0]} gave no answer in {timeout:g} s.") from None
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def run_python(
    script: Path, request: bytes, timeout: float
) -> "subprocess.CompletedProcess[bytes]":
    """Runs one of tmbench's own scripts in a Python process of its own."""
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}  # NumPy's idle threads waste CPU
    command = [sys.executable, "-P", str(script)]
    return communicate(command, request, environment=environment, timeout=timeout)


@contextmanager
def _started(command: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    pools = _pools.get()
    with ExitStack() as stack:
        try:
            process, kill = _start_in_group(stack, command, options)
        except OSError as error:
            raise ToolError(f"{command[0]} could not be started: {error.strerror}.") from None
        try:
            with _lock:
                for pool in pools:
                    pool.killers.add(kill)
            _stop_if_cancelled(pools)
            yield process
        finally:
            with _lock:
                for pool in pools:
                    pool.killers.discard(kill)
            kill()
    _stop_if_cancelled(pools)  # a killed child's output must not be taken as its answer


def _stop_if_cancelled(pools: Sequence[_Children]) -> None:
    if any(pool.cancelled for pool in pools):
        raise Cancelled


if sys.platform == "win32":
    from tmbench.base import windows

    def wait_until_readable(pipe: int, seconds: float) -> bool:
        return windows.wait_until_readable(pipe, seconds)

    def _start_in_group(stack: ExitStack, command: Sequence[str], options: Any) -> _Started:
        job = stack.enter_context(closing(windows.ProcessJob()))
        process = subprocess.Popen(command, creationflags=windows.CREATION_FLAGS, **options)
        stack.enter_context(process)
        stack.callback(process.kill)  # it would wait for ever if the job refused it
        job.adopt(process)
        return process, job.kill

else:

    def wait_until_readable(pipe: int, seconds: float) -> bool:
        return bool(select.select([pipe], [], [], seconds)[0])

    def _start_in_group(stack: ExitStack, command: Sequence[str], options: Any) -> _Started:
        silent: Any = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
        watchdog = subprocess.Popen(_WATCHDOG, stdin=subprocess.PIPE, process_group=0, **silent)
        group = stack.enter_context(watchdog).pid
        process = stack.enter_context(subprocess.Popen(command, process_group=group, **options))

        def kill() -> None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, signal.SIGKILL)
            process.kill()  # in case it has left the group

        return process, kill
