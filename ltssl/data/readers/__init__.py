"""Readers of files. Each layout of a user's images gives one `table.Table`, through `layout.read_table`."""
