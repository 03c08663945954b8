"""Images of poses, of training samples, of results and of the CRF."""

from keras_partcrf.drawing.poses import draw_poses

__all__ = ["draw_poses"]
