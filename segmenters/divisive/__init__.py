"""Systems made of a similarity matrix and Choi's splitter."""
