"""Each loss with its link, derivatives and start value."""
