"""A lookup's evidence, as signed JSON and as a PDF."""
