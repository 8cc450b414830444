"""Fit on a Dask data frame or array, whose rows the client never sees all of."""
