"""Files and folders in, overlays and a file of keypoints out: the work of `partcrf predict`."""
