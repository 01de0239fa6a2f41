"""Assets and their copies: finding, downloading, comparing and deleting them."""
