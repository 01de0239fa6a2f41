"""Aligning a suspect with registered pictures and comparing them. No key or chip is in reach."""
