"""What marking and reading share: grids, geometry, chips, the serial and whitening."""
