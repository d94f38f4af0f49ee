"""The calls by which firmware prints and exits. Arm and RISC-V have the same ones."""

import struct
import sys

import unicorn

_OPEN, _CLOSE, _WRITE_CHARACTER, _WRITE_TEXT, _WRITE = 1, 2, 3, 4, 5
_IS_TERMINAL, _FILE_LENGTH, _ERRNO, _COMMAND_LINE, _HEAP_INFO = 9, 0xC, 0x13, 0x15, 0x16
_EXIT, _EXIT_WITH_STATUS = 0x18, 0x20
_APPLICATION_EXIT = 0x20026
_CONSOLE, _FAILED = 1, -1

# What a C library asks as it starts.
_FIXED_ANSWERS = {
    _CLOSE: 0,
    _IS_TERMINAL: 1,
    _FILE_LENGTH: 0,
    _ERRNO: 0,
    _COMMAND_LINE: _FAILED,
}
_CHUNK = 256  # divides a page, so that no read passes the end of memory


def exit_status(engine: unicorn.Uc, operation: int, argument: int) -> int | None:
    """Returns the exit status if this call ends the program, and otherwise None."""
    if operation not in (_EXIT, _EXIT_WITH_STATUS):
        return None
    reason, status = (argument, 0) if operation == _EXIT else _words(engine, argument, 2)
    return status & 0xFF if reason == _APPLICATION_EXIT else 1


def call(engine: unicorn.Uc, operation: int, argument: int, free: range) -> int | None:
    """Carries out a call and returns its answer, or None if that call is not simulated.

    The console is the only file. `free` is the memory that a C library may take for its heap and
    its stack.
    """
    if operation == _HEAP_INFO:
        limits = struct.pack("<4I", free.start, free.stop, free.stop, free.start)
        engine.mem_write(_words(engine, argument, 1)[0], limits)
        return 0
    if operation == _WRITE_TEXT:
        return _print(_text_at(engine, argument))
    if operation == _WRITE_CHARACTER:
        return _print(engine.mem_read(argument, 1))
    if operation == _WRITE:
        return _print(engine.mem_read(*_words(engine, argument, 3)[1:]))
    if operation == _OPEN:
        name = _text_at(engine, _words(engine, argument, 1)[0])
        return {b":tt": _CONSOLE, b":semihosting-features": _FAILED}.get(name)
    return _FIXED_ANSWERS.get(operation)


def _words(engine: unicorn.Uc, address: int, count: int) -> tuple[int, ...]:
    return struct.unpack(f"<{count}I", engine.mem_read(address, 4 * count))


def _text_at(engine: unicorn.Uc, address: int) -> bytes:
    text = bytearray()
    while True:
        chunk = engine.mem_read(address, _CHUNK - address % _CHUNK)
        part, end, _ = chunk.partition(b"\0")
        text += part
        address += len(chunk)
        if end:
            return bytes(text)


def _print(text: bytes | bytearray) -> int:
    sys.stdout.buffer.write(text)
    sys.stdout.buffer.flush()  # each line shows that the run is alive
    return 0
