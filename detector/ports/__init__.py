"""From polls to each port's health and series.

A feed is one source's polls of one device. `screen` holds each poll against its ports' `bands`, the ranges within which
a sample shows nothing new. Only a sample outside them, an event, is applied by `advance` to its port's `track`.
Every poll goes into `buckets`, from which `series` are read. `matching` says which link a port is an end of.
"""
