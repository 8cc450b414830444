"""The scikit-learn classes: parameters declared once, checked and handed on."""
