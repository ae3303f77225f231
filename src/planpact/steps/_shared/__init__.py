"""What several step packs use: the workspace, the disk, confinement and their options."""
