"""Built-in configs, shipped as `ltssl.configs`."""
