"""Readers of files. Those of a user's images fill one manifest, through `own_images.manifest_of`."""
