"""The front end for agents: a Model Context Protocol server on standard input and output."""
