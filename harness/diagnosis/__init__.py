"""Evidence -> wait-for graph -> cause. Pure functions: no I/O, so recorded evidence is enough to test them."""
