"""Testing what was read against each copy's chips, and the lookup that ends in that."""
