"""The equations of the papers, on numpy or cupy."""
