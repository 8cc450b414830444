"""From any frame or array to typed columns to bins."""
