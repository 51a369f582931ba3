"""Systems made of a span cost and the shared dynamic programme."""
