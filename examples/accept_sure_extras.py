"""Add the boxes that the detector is sure of, and leave every other finding for the window.

python examples/accept_sure_extras.py DATA PREDICTIONS
"""

import argparse

from hbb2obb_gui import open_review

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument("predictions")
args = parser.parse_args()

with open_review(args.data, predictions=args.predictions, annotator="accept_sure_extras") as review:
    for finding in review.findings():
        if finding.kind == "extra" and finding.confidence > 0.9:
            try:
                review.accept(finding)
            except ValueError:  # An earlier answer has settled it: two detections of one object.
                continue
            print(f"{finding.image}: added class {finding.class_id} at {finding.box}")
    print(review.report()["progress"]["undecided"], "findings are left")
