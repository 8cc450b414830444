"""Single HTML files that show a model: the report, the step-through page and the tour."""
