"""What a version directory is, and how one is made, checked, published and opened."""
