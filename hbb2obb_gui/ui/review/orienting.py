from hbb2obb_gui.ui.review.long_jobs import Orienting as Orienting
