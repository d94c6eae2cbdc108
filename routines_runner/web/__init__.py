"""The Routines view, and the routes that fire a routine over HTTP."""
