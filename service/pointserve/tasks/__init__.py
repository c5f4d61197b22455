"""One module per answer, and the choice between them."""
