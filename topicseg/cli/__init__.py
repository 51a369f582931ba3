"""The command line: it parses, calls down and prints."""
