"""The tf.data pipeline: decodes, crops, augments and makes targets, with no Python callback."""
