"""Finding images and labels in folders, lists and parquet files."""
