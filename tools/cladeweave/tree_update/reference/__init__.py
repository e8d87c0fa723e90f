"""Builds, checks, grows and edits a reference."""
