"""Every file format of labels and predictions. `registry` lists them, and `base` says what each supplies."""
