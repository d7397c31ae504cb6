"""Spike times in tables and in files of arrays, where only names and shapes say what is what."""
