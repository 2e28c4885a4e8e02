"""The `structure` of PE and ELF files, which LIEF parses in a process of its own.

parser -> (protocol) -> worker -> pe, elf -> program, names
"""
