"""One reader for each layout of public graphs. None of them writes beside the files that it reads."""
