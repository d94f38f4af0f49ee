"""Reads DECODE's two methods that have no look-up table: Huffman coding and pruning."""

import numpy as np

from tmbench.model.flatbuffer import Damage
from tmbench.model.graph import Array, Tensor


def unpruned(tensor: Tensor, mask: bytes, kept: bytes) -> Array:
    """Each bit of `mask` says whether an element is the next of `kept`, or else the zero point."""
    if 8 * len(mask) < tensor.size:
        raise Damage(f"{tensor.name!r} has {len(mask):,} bytes for {tensor.size:,} mask bits")
    present = np.unpackbits(np.frombuffer(mask, np.uint8), count=tensor.size).astype(bool)
    count = int(present.sum())
    if len(kept) < count * tensor.dtype.itemsize:
        raise Damage(f"{tensor.name!r} has {len(kept):,} bytes for {count:,} values")
    values = np.zeros(tensor.shape, tensor.dtype)
    if tensor.type == "int8" and tensor.quantization and tensor.quantization.zero_points:
        zeros = np.array(tensor.quantization.zero_points).astype(np.int8)
        along = values if len(zeros) == 1 else np.swapaxes(values, tensor.quantization.axis, -1)
        if len(zeros) > 1 and len(zeros) != along.shape[-1]:
            raise Damage(f"{tensor.name!r} has no zero point for each channel")
        along[...] = zeros
    values.reshape(-1)[present] = np.frombuffer(kept, tensor.dtype, count)
    return values


def huffman_decoded(tensor: Tensor, stream: bytes, table: bytes, layout: int) -> Array:
    """Decodes a Huffman stream.

    Bit 0 of `layout` is set if the table's entries have 32 bits. From bit 4 up, it holds one less
    than the number of bits that the first step takes.

    Each step takes some bits of the stream as an offset into the table. An entry is a flag, a count
    of four bits and a value. With the flag, the value is the element, and the count says how many
    of the step's bits were its own. Without, the next step takes count + 1 bits, and starts `value`
    entries further on.
    """
    width = 32 if layout & 1 else 16
    if tensor.type not in ("int8", "int16") or (tensor.type, width) == ("int16", 16):
        raise Damage(f"{tensor.name!r} is {tensor.type}, which its Huffman table cannot hold")
    entries = np.frombuffer(table, f"<u{width // 8}", len(table) // (width // 8))
    flags, counts = (entries >> (width - 1)).tolist(), (entries >> (width - 5) & 15).tolist()
    numbers = (entries & (2 ** (width - 5) - 1)).tolist()
    padded, position, values = stream + bytes(3), 0, []
    try:
        for _ in range(tensor.size):
            bits, at = (layout >> 4) + 1, 0
            while True:
                byte = position >> 3
                window = padded[byte] << 16 | padded[byte + 1] << 8 | padded[byte + 2]
                at += window >> (24 - bits - (position & 7)) & (1 << bits) - 1
                if flags[at]:
                    break
                position, bits, at = position + bits, counts[at] + 1, at + numbers[at]
            position += min(bits, counts[at])
            values.append(numbers[at])
    except IndexError:
        raise Damage(f"a Huffman code of {tensor.name!r} leads outside its data") from None
    if position > 8 * len(stream):
        raise Damage(f"the Huffman codes of {tensor.name!r} are cut off")
    return np.array(values, np.int32).astype(tensor.dtype).reshape(tensor.shape)
