"""One tree from bins and gradients: histograms, split search and partition."""
