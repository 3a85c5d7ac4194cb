"""Corpora and users' files as streams of tasks."""
