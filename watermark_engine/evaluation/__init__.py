"""Measuring on a folder of pictures: `nullguard evaluate` and `nullguard profile calibrate`."""
