"""The shared records, shipped as `ltssl.records`."""
