"""HistFactory JSON workspaces, patches and patchsets."""
