"""Users' own node tables and edge lists."""
