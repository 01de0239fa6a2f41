"""Asking for copies, reading whom they are for, and recording them."""
