"""Reading the mark: describe, align, residual and significance."""
