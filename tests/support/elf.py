"""Reads the symbols of a built image."""

from pathlib import Path

from elftools.elf.elffile import ELFFile


def symbol(elf, name):
    """Returns the symbol's address, its size, and the offset of its bytes in the file."""
    with Path(elf).open("rb") as stream:
        image = ELFFile(stream)
        (found,) = image.get_section_by_name(".symtab").get_symbol_by_name(name)
        section = image.get_section(found["st_shndx"])
        offset = section["sh_offset"] + found["st_value"] - section["sh_addr"]
        return found["st_value"], found["st_size"], offset
