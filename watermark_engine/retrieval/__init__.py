"""Finding the registered pictures that a suspect may show, by their local features."""
