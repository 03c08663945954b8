"""Pictures of poses, of training samples, of results and of the CRF."""
