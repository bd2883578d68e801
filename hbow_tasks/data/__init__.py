"""The user's pictures: finding, labelling, decoding and splitting them."""
