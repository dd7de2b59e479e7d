"""One module for each backend and each language of export."""
