"""What a file says about its picture, apart from any one format."""
