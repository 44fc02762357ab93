"""The built-in protocols, one file each. Importing the package registers every file in it."""

from ltssl.registry import import_siblings

import_siblings(__name__, __path__)
