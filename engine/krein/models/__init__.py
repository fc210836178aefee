"""Fitted estimators on disk."""
