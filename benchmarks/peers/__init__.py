"""The other ways of training and serving that Foldstack is measured against."""
