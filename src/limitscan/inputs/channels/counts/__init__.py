"""Channels of counts that are typed into the config."""
