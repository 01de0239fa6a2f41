"""Measuring the mark and its rivals on a folder of pictures: `nullguard evaluate`."""
