"""Files with a row for each object in each frame of one video: MOT's, and KITTI's for tracking."""
