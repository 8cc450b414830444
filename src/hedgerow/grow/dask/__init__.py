"""Boosting with the rows on other machines: they run the steps on rows, and the client adds up their integer sums."""
