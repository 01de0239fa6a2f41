"""Running code on a file that may take that code over.

A `Nursery` is a process that was started with no secrets and has loaded the libraries. It forks a
child for each file, which gives up the file system and nearly every system call before it is sent
anything. A `Confined` object lives in one such child, and its answers are read as plain data.
"""
