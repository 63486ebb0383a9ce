"""Where notes and progress go: standard error, so that standard output holds results alone."""

from rich.console import Console

# Markup is off because messages quote users' paths, ids and labels.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
