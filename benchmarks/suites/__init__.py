"""Built-in sweep suites, shipped as `ltssl.suites`."""
