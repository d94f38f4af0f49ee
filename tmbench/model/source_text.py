"""Getting a model's bytes back from a C array or a hex dump."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tmbench.model import limits
from tmbench.model.schema import IDENTIFIER

_STRING = rb'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'
_CHARACTER = rb"'(?:\\[^\n][0-9a-fA-F]{0,2}|[^'\\\n])'"
_COMMENT = re.compile(rb"(%s|%s)|//[^\n]*|/\*.*?(?:\*/|\Z)" % (_STRING, _CHARACTER), re.DOTALL)
_ARRAY = re.compile(rb"([{\[])([^{}\[\]]*+)([}\]]?)")
_STRINGS = re.compile(rb"(?:%s\s*)++" % _STRING)
_NUMBER = re.compile(rb"(?:\([\w :]+\)\s*)?(-?(?:0x[0-9a-f]+|0b[01]+|[0-9]{1,20}))[ul]*", re.I)
_ESCAPE = re.compile(rb"\\(?:x([0-9a-fA-F]{1,2})|([0-7]{1,3})|(.))", re.DOTALL)
_ESCAPED = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))
# What stands before an array's values: `name[LENGTH] ATTRIBUTES =`, or else `name =`.
_ARRAY_NAME = re.compile(rb"\b([A-Za-z_]\w*)\s*\[[^\[\]]*\][^\[\]=]*=?\s*\Z")
_OTHER_NAME = re.compile(rb"\b([A-Za-z_]\w*)\s*(?:=[\s\w(]*)?\Z")
_LONGEST_DECLARATION = 400

# An offset, then groups of digits. xxd parts its column of text with two spaces, the others
# with a bar or a bracket.
_XXD_LINE = re.compile(
    rb"([0-9a-f]{6,16}): ((?:[0-9a-f]{2})+(?: (?:[0-9a-f]{2})+)*)(?: {2}.*)?", re.I
)
_BYTES_LINE = re.compile(rb"([0-9a-f]{6,16})((?: +[0-9a-f]{2}\b){0,16})(?: +[|>].*)?", re.I)
_HEX_LINE = re.compile(rb"(?:[0-9a-f]{2} *)++", re.I)


class BadText(Exception):
    """The text cannot be read. The message continues a sentence that starts with its file name."""


@dataclass(frozen=True)
class FoundModel:
    name: str | None  # of its array
    content: bytes


def extract_models(text: bytes) -> list[FoundModel]:
    text = text.removeprefix(b"\xef\xbb\xbf")
    lines = [line.strip() for line in text.splitlines()]
    if dumped := _from_dump(lines) or _from_plain_hex(lines):
        return [FoundModel(None, dumped)]
    code = _COMMENT.sub(lambda found: found[1] or b" ", b"\n".join(lines).replace(b"\\\n", b""))
    if code.lstrip()[:1].isdigit():  # only the numbers, for an #include between braces
        code = b"{" + code + b"}"
    return [*_from_arrays(code), *_from_strings(code)]


def _declared_name(code: bytes, values_start: int) -> str | None:
    before = code[max(values_start - _LONGEST_DECLARATION, 0) : values_start]
    declaration = re.split(rb"[;}]", before)[-1].rstrip(b"{ \n")
    found = _ARRAY_NAME.search(declaration) or _OTHER_NAME.search(declaration)
    return found[1].decode() if found else None


def _is_model(content: bytes) -> bool:
    return content[4:8] == IDENTIFIER


def _number(cell: bytes) -> int | None:
    found = _NUMBER.fullmatch(cell.strip())
    if not found:
        return None
    digits = found[1]
    return int(digits, 8 if re.fullmatch(rb"-?0[0-7]+", digits) else 10 if digits.isdigit() else 0)


def _from_arrays(code: bytes) -> Iterator[FoundModel]:
    """A declared length is ignored: it is often stale, and a lost line breaks the flatbuffer."""
    for array in _ARRAY.finditer(code):
        head = [_byte(cell) for cell in array[2].split(b",", 8)[4:8]]
        if head != list(IDENTIFIER):
            continue
        if not array[3]:
            raise BadText("is cut off: the model's array has no end")
        cells = array[2].rstrip().removesuffix(b",").split(b",")
        values = {cell: _byte(cell) for cell in set(cells)}
        for cell, value in values.items():
            if value is None:
                shown = cell.strip()[:40].decode(errors="replace")
                raise BadText(f"has {shown!r} in the model's array, where a byte should be")
        content = bytes(values[cell] or 0 for cell in cells)
        yield FoundModel(_declared_name(code, array.start()), content)


def _byte(cell: bytes) -> int | None:
    try:
        value = _number(cell)
    except ValueError:  # 09
        return None
    return value & 0xFF if value is not None and -128 <= value <= 255 else None


def _from_strings(code: bytes) -> Iterator[FoundModel]:
    def unescaped(escape: re.Match[bytes]) -> bytes:
        if escape[3]:
            return bytes([_ESCAPED.get(escape[3][0], escape[3][0])])
        return bytes([int(escape[1], 16) if escape[1] else int(escape[2], 8) & 0xFF])

    for strings in _STRINGS.finditer(code):
        parts = (_ESCAPE.sub(unescaped, part[1:-1]) for part in re.findall(_STRING, strings[0]))
        if _is_model(content := b"".join(parts)) and b"\0" in content:
            yield FoundModel(_declared_name(code, strings.start()), content)


def _from_dump(lines: list[bytes]) -> bytes | None:
    """Reads the output of xxd, hexdump -C or od -A x -t x1. A star stands for repeated lines."""
    content, last, repeats = bytearray(), b"", False
    for number, line in enumerate(lines, start=1):
        found = _XXD_LINE.fullmatch(line) or _BYTES_LINE.fullmatch(line)
        if not found:
            repeats |= line == b"*"
            continue
        offset, data = int(found[1], 16), bytes.fromhex(found[2].decode())
        if not content and (offset or not _is_model(data)):
            continue
        if repeats and last:
            limits.check(offset, limits.FILE_BYTES, "bytes")
            content += last * ((offset - len(content)) // len(last))
        if offset != len(content):
            raise BadText(
                f"is a hex dump in which line {number} starts at byte {offset:,}, after "
                f"{len(content):,} bytes. Dump the model again"
            )
        content += data
        last, repeats = data, False
    return bytes(content) or None


def _from_plain_hex(lines: list[bytes]) -> bytes | None:
    """Reads the output of xxd -p."""
    if not all(_HEX_LINE.fullmatch(line) for line in lines if line):
        return None
    content = bytes.fromhex(b"".join(lines).decode())
    return content if _is_model(content) else None
