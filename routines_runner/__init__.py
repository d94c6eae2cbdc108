"""A git-native runner for scheduled agent work.

The interface is the command line, the file format and the HTTP routes. Every module is private.
"""

__version__ = "0.3.0"
__all__: list[str] = []
