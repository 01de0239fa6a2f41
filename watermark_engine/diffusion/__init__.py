"""The pretrained networks, and the marking mode that runs them."""
