"""Representation sets: the few objects that stand for all."""
