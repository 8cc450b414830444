"""The learning algorithms, each as on its textbook page."""
