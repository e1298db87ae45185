"""Everything that is known about tensorflow/nmt's files lives in this package."""
