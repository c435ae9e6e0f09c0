"""The filter, run by a small interpreter, so that both architectures are tested on either."""

import struct

import pytest

from crewboard.workspace.inside import syscalls

ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}


def allows(program, architecture, number, first=0, second=0):
    data = struct.pack("<IIQqq", number, architecture, 0, first, second)
    steps, at, value = list(struct.iter_unpack("HBBI", program)), 0, 0
    while True:
        operation, if_true, if_false, operand = steps[at]
        at += 1
        if operation == 0x06:
            return operand == 0x7FFF0000
        if operation == 0x20:
            (value,) = struct.unpack_from("<I", data, operand)
        elif operation == 0x54:
            value &= operand
        else:
            at += if_true if {0x15: value == operand, 0x35: value >= operand}[operation] else if_false


@pytest.mark.parametrize("machine", ARCHITECTURES)
def test_the_filter_refuses_what_it_is_told_to_and_nothing_else(machine):
    column, architecture = ARCHITECTURES[machine]
    program = syscalls.program((syscalls.INET,), syscalls.NEVER, (-1, 77), machine)
    socket, pair = (numbers[column] for numbers in syscalls.SOCKETS.values())
    kill = syscalls.SIGNALS["kill"][column]

    refused = {number for number in range(500) if not allows(program, architecture, number, syscalls.INET, 1)}
    assert refused == {numbers[column] for numbers in syscalls.NEVER.values()}
    assert [family for family in range(50) if allows(program, architecture, socket, family)] == [syscalls.INET]
    assert [kind for kind in range(8) if allows(program, architecture, pair, 1, kind | 0x80000)] == [1, 5]
    assert [pid for pid in (-1, 76, 77) if allows(program, architecture, kill, pid)] == [76]
    assert not allows(program, 0x40000003, 1), "the 32-bit entry has other numbers"
    assert not allows(program, architecture, 0x40000000 | socket, syscalls.INET)
