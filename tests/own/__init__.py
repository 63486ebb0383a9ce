"""What a user might write beside the package, each in one file."""
