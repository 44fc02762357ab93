"""The path of images that stay on disk: workers decode and crop them."""
