"""Threads, progress reports, external programs and optional dependencies."""
