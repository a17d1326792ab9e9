source: images
