"""Just enough of ELF to patch a cubin."""

import struct


def sections(image):
    """Name to (offset, size)."""
    (table,) = struct.unpack_from("<Q", image, 0x28)
    count, names_index = struct.unpack_from("<HH", image, 0x3C)
    headers = [struct.unpack_from("<I20xQQ", image, table + 64 * index) for index in range(count)]
    names = image[headers[names_index][1] :]
    return {bytes(names[name : names.index(0, name)]).decode(): (offset, size) for name, offset, size in headers}


class Code:
    """One kernel's instructions, as 128-bit numbers in a mutable image."""

    def __init__(self, image, kernel):
        self.image = image
        self.start = sections(image)[f".text.{kernel}"][0]

    def field(self, index, first, bits):
        at = self.start + 16 * index
        return int.from_bytes(self.image[at : at + 16], "little") >> first & (1 << bits) - 1

    def set(self, index, first, bits, value):
        word = self.field(index, 0, 128) ^ (self.field(index, first, bits) ^ value) << first
        self.image[self.start + 16 * index : self.start + 16 * index + 16] = word.to_bytes(16, "little")

    def flip(self, index, bit):
        self.set(index, bit, 1, 1 - self.field(index, bit, 1))
