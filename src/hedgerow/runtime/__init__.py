"""What compiled code stands on: decorators, memory views, vector lanes and threads."""
