"""Published figures, shipped as `ltssl.reported`."""
