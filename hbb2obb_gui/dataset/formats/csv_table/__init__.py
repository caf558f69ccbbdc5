"""Tables with a row for each box: TensorFlow's, Kaggle's, Open Images', keras-retinanet's and the like."""
