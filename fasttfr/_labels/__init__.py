"""What is stored beside each image: its label and further features."""
