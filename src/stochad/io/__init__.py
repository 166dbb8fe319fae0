"""The command line's reading and writing of tables. Nothing here is public.

`lines` decodes a file, `layout` finds the table in it, `table` splits it into batches of rows,
and `columns` turns their cells into values.
"""
