"""From a file as someone saved it to typed columns: bytes, cells, tidy rows, then numbers, dates and text."""
