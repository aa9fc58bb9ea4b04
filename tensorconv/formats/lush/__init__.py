"""The matrix files of Lush and EBLearn. All are row-major and store no names."""
