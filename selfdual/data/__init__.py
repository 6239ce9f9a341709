"""Rows from arrays, tables and data sets, and how they become signals."""
