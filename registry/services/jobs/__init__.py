"""Work for the workers, from its submission to its end."""
