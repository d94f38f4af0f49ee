"""What the two architectures share: memory, the loop that runs the core, and its faults."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import ClassVar

import unicorn

from tmbench.base.errors import ToolError
from tmbench.firmware.elf import Elf
from tmbench.timing.unicorn import semihosting
from tmbench.timing.unicorn.adapter import Adapter, Stop
from tmbench.timing.unicorn.board import Board

PAGE = 0x1000
_LAUNCH_ADDRESS = 0x3FFF_0000  # neither board has anything there


class Cause(Enum):
    ILLEGAL_INSTRUCTION = "an illegal instruction"
    JUMP = "a jump to an invalid address"
    LOAD = "an invalid load"
    STORE = "an invalid store"
    UNALIGNED = "an unaligned access"
    STACK = "a stack overflow"


@dataclass(frozen=True)
class Fault:
    cause: Cause
    instruction: int
    access: int = 0


@dataclass(frozen=True)
class Trap:
    """An exception that the core itself raised, by Unicorn's number for it."""

    number: int | None  # None: Unicorn calls the instruction invalid
    instruction: int


@dataclass(frozen=True)
class Exit:
    status: int


def needs_qemu(what: str) -> ToolError:
    return ToolError(f"The image {what}, which Unicorn does not simulate. Use --simulator qemu.")


class Core(ABC):
    PC: ClassVar[int]
    CODE_BIT: ClassVar[int]  # set in an address that is jumped to
    SYSTEM_CALL: ClassVar[bytes]
    SEMIHOSTING_REGISTERS: ClassVar[tuple[int, int]]

    def __init__(self, engine: unicorn.Uc, board: Board, elf: Elf, adapter: Adapter) -> None:
        self.engine, self.board, self.elf, self.adapter = engine, board, elf, adapter
        self.event: Fault | Trap | Exit | ToolError | None = None  # why the core has stopped
        self._next = 0
        self._faulted = False
        self._load()
        guard, limit = (elf.labels.get(f"tmbench_stack_{end}", 0) for end in ("guard", "limit"))
        adapter.state.guard_start, adapter.state.guard_size = guard, max(limit - guard, 0)
        adapter.state.launch_address = _LAUNCH_ADDRESS
        adapter.attach(engine)
        engine.hook_add(unicorn.UC_HOOK_INTR, self._on_trap)
        engine.hook_add(unicorn.UC_HOOK_MEM_INVALID, self._on_invalid_access)

    @abstractmethod
    def reset(self) -> int:
        """Returns the address of the first instruction."""

    @abstractmethod
    def take_trap(self, trap: Trap) -> int | Fault | Exit:
        """Returns where to go on, unless the trap is a fault or the program's end."""

    @abstractmethod
    def enter_handler(self, fault: Fault) -> int | None:
        """Does what the core does at a fault. Returns the handler, if the firmware has one."""

    def run(self) -> int:
        """Returns the firmware's exit status."""
        step: int | Fault | Trap | Exit = self.reset()
        while not isinstance(step, Exit):
            if isinstance(step, Trap):
                step = self.take_trap(step)
            elif isinstance(step, Fault):
                step = self._take_fault(step)
            else:
                step = self._run_from(step)
        return step.status

    def stop(self, event: Fault | Trap | Exit | ToolError) -> None:
        """Stops the core from inside a hook.

        The first reason is kept, because Unicorn may run on to the end of an IT block.
        """
        self.event = self.event or event
        self.engine.emu_stop()

    def number_at(self, address: int, size: int = 4) -> int:
        return int.from_bytes(self.engine.mem_read(address, size), "little")

    def semihost(self, next_instruction: int) -> int | Exit:
        operation, argument = map(self.engine.reg_read, self.SEMIHOSTING_REGISTERS)
        if (status := semihosting.exit_status(self.engine, operation, argument)) is not None:
            return Exit(status)
        if (answer := semihosting.call(self.engine, operation, argument, self._free)) is None:
            raise needs_qemu(f"makes the semihosting call 0x{operation:02X}")
        self.engine.reg_write(self.SEMIHOSTING_REGISTERS[0], answer & 0xFFFF_FFFF)
        return next_instruction

    @cached_property
    def _free(self) -> range:
        """The addresses of the largest RAM that the image does not use."""
        ram = max(self.board.machine.regions, key=lambda region: (region.writable, region.size))
        ends = (s.address + s.size for s in self.elf.sections if ram.holds(s.address))
        return range(max(ends, default=ram.origin), ram.origin + ram.size)

    def _load(self) -> None:
        # Stores to memory that may hold code are slow, so none may until the core jumps there.
        for region in self.board.machine.regions:
            size = -(-region.size // PAGE) * PAGE
            self.engine.mem_map(region.origin, size, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        for address, content in self.elf.segments:
            if not all(map(self.board.region_at, (address, address + len(content) - 1))):
                raise needs_qemu(f"has a part in memory at 0x{address:08X}")
            self.engine.mem_write(address, content)
        self.engine.mem_map(_LAUNCH_ADDRESS, PAGE, unicorn.UC_PROT_EXEC)
        self.engine.mem_write(_LAUNCH_ADDRESS, self.SYSTEM_CALL)

    def _run_from(self, address: int) -> int | Fault | Trap | Exit:
        """Starts at a system call of our own, whose hook jumps to the address.

        Before each memory hook, Unicorn 2.1.4 works out the core's state again. That is slow, and
        it spoils the state of a Thumb IT block. It does not do so once a hook has set the PC.
        """
        state = self.adapter.state
        self.event, state.stop, self._next = None, Stop.RUNNING, address
        try:
            self.engine.emu_start(_LAUNCH_ADDRESS | self.CODE_BIT, until=_LAUNCH_ADDRESS + 8)
        except unicorn.UcError:
            self.event = self.event or Trap(None, state.instruction)
        if state.stop == Stop.EMPTY_LOOP:
            return Exit(0)
        if state.stop:
            cause = Cause.STACK if state.stop == Stop.STACK_GUARD else Cause.UNALIGNED
            return Fault(cause, state.stopped_at, state.stopped_access)
        if self.event is None:
            raise needs_qemu("waits for an interrupt")
        if isinstance(self.event, ToolError):
            raise self.event
        return self.event

    def _take_fault(self, fault: Fault) -> int:
        region = self.board.region_at(fault.access)
        if fault.cause is Cause.JUMP and region and self._allow_code(region.origin):
            return int(self.engine.reg_read(self.PC))
        handler = None if self._faulted else self.enter_handler(fault)
        if handler is None:
            where = "in its fault handler" if self._faulted else "and has no fault handler"
            raise ToolError(
                f"The core has locked up: it met {fault.cause.value} at 0x{fault.instruction:08X}, "
                f"{where}."
            )
        self._faulted = True
        return handler

    def _allow_code(self, origin: int) -> bool:
        """Makes a region executable. Returns False if it already was."""
        for start, last, rights in self.engine.mem_regions():
            if start == origin and not rights & unicorn.UC_PROT_EXEC:
                self.engine.mem_protect(start, last + 1 - start, unicorn.UC_PROT_ALL)
                return True
        return False

    def _on_trap(self, engine: unicorn.Uc, number: int, _: None) -> None:
        instruction = self.adapter.state.instruction
        if instruction == _LAUNCH_ADDRESS:
            engine.reg_write(self.PC, self._next | self.CODE_BIT)
        else:
            self.stop(Trap(number, instruction))

    def _on_invalid_access(self, _: unicorn.Uc, kind: int, address: int, *unused: int) -> bool:
        if kind in (unicorn.UC_MEM_FETCH_UNMAPPED, unicorn.UC_MEM_FETCH_PROT):
            self.stop(Fault(Cause.JUMP, address, address))
        else:
            stores = kind in (unicorn.UC_MEM_WRITE_UNMAPPED, unicorn.UC_MEM_WRITE_PROT)
            cause = Cause.STORE if stores else Cause.LOAD
            self.stop(Fault(cause, self.adapter.state.instruction, address))
        return False
