"""The fast screen: one set of fits for the whole table, specialised to each part."""
