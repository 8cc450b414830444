"""The `hedgerow` command, and the table files that it reads and writes."""
