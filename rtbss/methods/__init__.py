"""Whole-file methods, one a module, and their table. `common` and `runner` hold the rest."""
