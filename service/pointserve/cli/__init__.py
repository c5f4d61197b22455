"""The commands, the local client and the viewer."""
