"""Trees as plain arrays: prediction, importances and the file format."""
