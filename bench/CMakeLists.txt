fusescope_add_subfolders()
